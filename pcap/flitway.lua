-- SPDX-License-Identifier: Apache-2.0
-- A Wireshark dissector for flitway's links: the carrier (flitway), data-link flits (flitway.dl),
-- control fields (flitway.tl) and the transactions that they make up (flitway.txn).
--
--   tshark -X lua_script:flitway.lua -r capture.pcap -Y 'flitway.txn.command == "Read"'
--
-- It needs only what Lua 5.2 to 5.4 share, so bits are taken out by arithmetic.

local flitway = Proto("flitway", "flitway UALink carrier")

local FLIT, CODED_FLIT, CARRIER, TL_FLIT, HALF, AUTH_TAG = 640, 680, 18, 64, 32, 8
local LAST_NUMBER, WINDOW = 511, 255
local FIRST, ACK, RESERVED_OPERATION = 0, 2, 4
local CREDITS, REQUEST, RESPONSE, SHORT_REQUEST, SHORT_BEAT, SHORT_RESPONSE = 0, 1, 2, 3, 4, 5
local READ, FIRST_WITH_DATA, WRITE, WRITE_FULL, POISON = 0x03, 0x20, 0x28, 0x29, 0x20
local HELLO = 0xf0

local COMMANDS = {
  [READ] = "Read", [WRITE] = "Write", [WRITE_FULL] = "WriteFull", [0x2a] = "WriteMsg",
  [0x30] = "AtomicR", [0x32] = "AtomicNR",
}
local SHORT_COMMANDS = {[0] = READ, [4] = WRITE, [6] = WRITE_FULL}
local OPERATIONS = {[0] = "first transmission", "replay", "acknowledge", "replay request"}
local TL_MESSAGES = {[0] = "no-op", "initial credits are complete", [POISON] = "poison"}
-- DL messages of flitway's own, by their type in class 15.
local OWN_CLASS, REVISION, DIGEST_HIGH, DIGEST_LOW, ROSTER = 15, 2, 3, 4, 5
local STATUSES = {
  [0] = "ok", [2] = "target abort", [3] = "decode error", [6] = "protection violation",
  [8] = "completion timeout",
}

-- Each part is a name, a highest bit and a lowest.
local LAYOUTS = {
  [CREDITS] = {name = "credits", sectors = 1,
    {"request_commands_of", 27, 25}, {"request_commands", 24, 22},
    {"response_commands_of", 21, 19}, {"response_commands", 18, 16},
    {"request_data_of", 15, 13}, {"request_data", 12, 8},
    {"response_data_of", 7, 5}, {"response_data", 4, 0}},
  [REQUEST] = {name = "request", sectors = 4,
    {"cmd", 123, 118}, {"vc", 117, 116}, {"asi", 115, 114}, {"tag", 113, 103}, {"pool", 102, 102},
    {"attr", 101, 94}, {"len", 93, 88}, {"meta", 87, 80}, {"region", 79, 43}, {"addr", 42, 25},
    {"src", 24, 15}, {"dst", 14, 5}, {"cload", 4, 4}, {"cway", 3, 2}, {"beats", 1, 0}},
  [RESPONSE] = {name = "response", sectors = 2,
    {"vc", 59, 58}, {"tag", 57, 47}, {"pool", 46, 46}, {"len", 45, 44}, {"offset", 43, 42},
    {"status", 41, 38}, {"read", 37, 37}, {"last", 36, 36}, {"src", 35, 26}, {"dst", 25, 16},
    {"token", 15, 0}},
  [SHORT_REQUEST] = {name = "short request", sectors = 2,
    {"cmd", 59, 57}, {"vc", 56, 55}, {"asi", 54, 53}, {"tag", 52, 42}, {"pool", 41, 41},
    {"len", 40, 39}, {"meta", 38, 36}, {"addr", 35, 22}, {"src", 21, 12}, {"dst", 11, 2},
    {"cway", 1, 0}},
  [SHORT_BEAT] = {name = "short one-beat read response", sectors = 1,
    {"vc", 27, 26}, {"tag", 25, 15}, {"pool", 14, 14}, {"dst", 13, 4}, {"offset", 3, 2},
    {"last", 1, 1}},
  [SHORT_RESPONSE] = {name = "short response", sectors = 1,
    {"vc", 27, 26}, {"tag", 25, 15}, {"pool", 14, 14}, {"dst", 13, 4}, {"len", 3, 2},
    {"read", 1, 1}},
}

-- Where a flit keeps its sectors, in their order: offset and length.
local SECTOR_RUNS = {
  {0, 64}, {68, 60}, {64, 3}, {131, 61}, {128, 3}, {194, 1}, {196, 60}, {192, 2}, {258, 62},
  {256, 2}, {321, 2}, {324, 60}, {320, 1}, {385, 63}, {384, 1}, {448, 3}, {452, 124}, {580, 44},
  {628, 8}, {576, 3}, {627, 1},
}
-- Of each segment: where its header is, and its first and last byte among the sectors.
local SEGMENTS = {{67, 1, 128}, {195, 129, 256}, {323, 257, 384}, {451, 385, 508}, {579, 509, 628}}

-- Fields

local fields = {}

local function declare(name, make, label, ...)
  fields[name] = make("flitway." .. name, label, ...)
end

local function declare_numbers(prefix, make, names)
  for name in names:gmatch("%S+") do
    declare(prefix .. name, make, (name:gsub("_", " ")))
  end
end

declare_numbers("", ProtoField.uint32, "version channel count position")
declare("flags", ProtoField.uint8, "flags", base.HEX)
for name, mask in pairs({rows_by_source = 1, secure = 2, clean_start = 4, coded = 8,
                         admin_down = 16}) do
  declare(name, ProtoField.bool, (name:gsub("_", " ")), 8, nil, mask)
end
declare("session", ProtoField.uint32, "session", base.HEX)
declare("peer_session", ProtoField.uint32, "peer session", base.HEX)
declare("dl", ProtoField.none, "Flit")
declare("dl.operation", ProtoField.uint8, "operation", base.DEC, OPERATIONS)
declare_numbers("dl.", ProtoField.bool, "payload crc_ok")
declare_numbers("dl.", ProtoField.uint32, "number short_number named message_class message_type")
declare("dl.fate", ProtoField.string, "fate")
declare("dl.segment_header", ProtoField.uint8, "segment header", base.HEX)
declare("dl.message", ProtoField.uint32, "DL message", base.HEX)
declare_numbers("dl.", ProtoField.uint32, "revision rejoining digest_high digest_low")
declare("dl.roster", ProtoField.string, "roster text")
declare("dl.crc", ProtoField.uint32, "CRC", base.HEX)
declare("dl.parity", ProtoField.bytes, "FEC parity")
declare("tl.message", ProtoField.uint8, "TL message", base.HEX, TL_MESSAGES)
local field_names = {}
for type, layout in pairs(LAYOUTS) do
  field_names[type] = layout.name
  for _, part in ipairs(layout) do
    if not fields["tl." .. part[1]] and part[1] ~= "region" then
      declare_numbers("tl.", ProtoField.uint32, part[1])
    end
  end
end
declare("tl.region", ProtoField.uint64, "address bits 56 to 20", base.HEX)
declare("tl.type", ProtoField.uint8, "Control field", base.DEC, field_names)
declare("txn", ProtoField.none, "Transaction")
declare_numbers("txn.", ProtoField.string, "kind command")
declare_numbers("txn.", ProtoField.uint32, "src dst tag vc length attr meta asi offset token")
declare_numbers("txn.", ProtoField.bool, "last poisoned sealed")
declare_numbers("txn.", ProtoField.bytes, "data byte_enables")
declare("txn.auth_tag", ProtoField.string, "authentication tag")
declare("txn.status", ProtoField.uint8, "status", base.DEC, STATUSES)
declare("txn.address", ProtoField.uint64, "address", base.HEX)
flitway.fields = fields

local violation = ProtoExpert.new("flitway.violation", "Protocol violation",
  expert.group.PROTOCOL, expert.severity.ERROR)
local uncorrected = ProtoExpert.new("flitway.uncorrected",
  "Bad CRC before FEC; flitway decode corrects it if it can", expert.group.CHECKSUM,
  expert.severity.WARN)
flitway.experts = {violation, uncorrected}

-- Bits

local floor = math.floor

local function bits(number, high, low)
  return floor(number / 2 ^ low) % floor(2 ^ (high - low + 1))
end

-- At most 45 bits of the little-endian number that starts at `at` in `text`.
local function bits_at(text, at, high, low)
  local number = 0
  for index = at + floor(high / 8), at + floor(low / 8), -1 do
    number = number * 256 + text:byte(index)
  end
  return bits(number, high - low + low % 8, low % 8)
end

local function wide(number)
  return UInt64.new(number % 0x100000000, floor(number / 0x100000000))
end

-- Lua 5.3 dropped bit32, and Wireshark has always had `bit`.
local bitwise = bit32 or bit
local band, bxor, rshift = bitwise.band, bitwise.bxor, bitwise.rshift
local crc_table = {}
for byte = 0, 255 do
  local value = byte
  for _ = 1, 8 do
    value = bxor(rshift(value, 1), band(value, 1) * 0xedb88320)
  end
  crc_table[byte] = value
end

local function is_intact(flit)
  local bytes, crc, reversed = {flit:byte(1, FLIT - 4)}, 0xffffffff, 0
  for index = 1, FLIT do
    crc = bxor(rshift(crc, 8), crc_table[band(bxor(crc, bytes[index] or 0), 0xff)])
  end
  for index = 0, 31 do
    reversed = reversed * 2 + 1 - band(rshift(crc, index), 1)
  end
  return reversed == bits_at(flit, FLIT - 3, 31, 0)
end

-- The transaction layer. These return the rule that is broken, if one is.

local function read_request(state, type, part)
  local row = (state.rows_by_source and part.src or part.dst) * 4 + part.cway
  local txn = {kind = "request", meta = part.meta, asi = part.asi}
  local command, beats
  if type == REQUEST then
    command, beats, txn.attr, txn.length = part.cmd, part.beats + 1, part.attr, 4 * (part.len + 1)
    txn.region, txn.within = part.region, 4 * part.addr
    if part.cload == 1 then state.cache[row] = part.region end
  else
    command, beats = SHORT_COMMANDS[part.cmd], part.len + 1
    if not command then return nil, "reserved short command" end
    if not state.cache[row] then return nil, "a short request misses the address cache" end
    txn.attr, txn.length = command == READ and 0xff or 0, 64 * beats
    txn.region, txn.within = state.cache[row], 64 * part.addr
  end
  txn.command = COMMANDS[command] or string.format("Vendor%02X", command)
  txn.data_halves = command >= FIRST_WITH_DATA and 2 * beats or 0
  txn.owed = txn.data_halves + ((command >= FIRST_WITH_DATA and command ~= WRITE_FULL) and 1 or 0)
  return txn
end

local function read_response(_, type, part)
  local txn = {kind = "response", command = "WriteResponse", status = part.status or 0, owed = 0}
  if part.token ~= 0 then txn.token = part.token end
  if type == SHORT_BEAT or part.read == 1 then
    txn.command, txn.owed = "ReadResponse", 2 * ((part.len or 0) + 1)
    txn.offset, txn.last = part.offset or 0, part.last ~= 0
  end
  txn.data_halves = txn.owed
  return txn
end

local function take_control(state, half, found)
  local listed, top = {}, 8
  while top > 0 do
    local type = bits(half:byte(top * 4), 7, 4)
    local layout = LAYOUTS[type]
    if not layout then return "reserved field type" end
    if top % layout.sectors ~= 0 then return "a field is not aligned to its size" end
    top = top - layout.sectors
    if type ~= CREDITS or bits_at(half, top * 4 + 1, 31, 0) ~= 0 then
      local part = {type = type}
      for _, place in ipairs(layout) do
        part[place[1]] = bits_at(half, top * 4 + 1, place[2], place[3])
      end
      table.insert(listed, 1, part)
    end
  end
  for _, part in ipairs(listed) do
    found[#found + 1] = {control = part}
    if part.type ~= CREDITS then
      local is_request = part.type == REQUEST or part.type == SHORT_REQUEST
      local txn, fault = (is_request and read_request or read_response)(state, part.type, part)
      if fault then return fault end
      txn.src, txn.dst, txn.tag, txn.vc, txn.halves = part.src, part.dst, part.tag, part.vc, {}
      state.owed = state.owed + txn.owed
      state.waiting[#state.waiting + 1] = txn
    end
  end
end

local function give_out(state, found)
  while state.waiting[1] and #state.waiting[1].halves == state.waiting[1].owed do
    found[#found + 1] = {txn = table.remove(state.waiting, 1)}
  end
end

local function take_half(state, half, is_message, found)
  give_out(state, found)
  local txn = state.waiting[1]
  if is_message then
    found[#found + 1] = {tl_message = half:byte(1)}
    if not TL_MESSAGES[half:byte(1)] then return "reserved message type" end
    if half:byte(1) ~= POISON then return end
    if not txn or #txn.halves >= txn.data_halves then return "poison where no data is owed" end
    txn.poisoned, half = true, string.rep("\0", HALF)
  elseif not txn then
    return half ~= string.rep("\0", HALF) and "an upper half holds something though nothing is owed"
  end
  txn.halves[#txn.halves + 1] = half
  state.owed = state.owed - 1
end

-- The tags of those that have joined the `waited` transactions. Zeros mark one that is in clear.
local function take_tags(state, waited, half)
  if #state.waiting - waited > HALF / AUTH_TAG then return "no room for authentication tags" end
  for index = 1, #state.waiting - waited do
    local txn, tag = state.waiting[waited + index], half:sub((index - 1) * AUTH_TAG + 1, index * AUTH_TAG)
    txn.auth_tag = string.format(string.rep("%02x", AUTH_TAG), tag:byte(1, AUTH_TAG))
    txn.sealed = tag ~= string.rep("\0", AUTH_TAG)
  end
end

local function take_tl_flit(state, flit, message_bits, found)
  local waited, lower, fault = #state.waiting, flit:sub(1, HALF), nil
  local has_tags = false
  if message_bits % 2 == 1 or state.owed >= 2 then
    fault = take_half(state, lower, message_bits % 2 == 1, found)
  else
    fault = take_control(state, lower, found)
    has_tags = state.secure and #state.waiting > waited
  end
  if not fault and has_tags then
    fault = take_tags(state, waited, flit:sub(HALF + 1))
  elseif not fault then
    fault = take_half(state, flit:sub(HALF + 1), message_bits >= 2, found)
  end
  give_out(state, found)
  return fault
end

-- The data link

local function take_segment(state, segment, header, found)
  local at, fault = 1, nil
  local function fill()
    if not state.partial then return end
    local taken = segment:sub(at, at + TL_FLIT - #state.partial - 1)
    at, state.partial = at + #taken, state.partial .. taken
    if #state.partial == TL_FLIT then
      fault = fault or take_tl_flit(state, state.partial, state.message_bits, found)
      state.partial = nil
    end
  end
  if header % 2 == 1 then
    found[#found + 1] = {dl_message = bits_at(segment, 1, 31, 0)}
    at = 5
  end
  fill()
  for _, present in ipairs({4, 7}) do
    if bits(header, present, present) == 0 then
      at = math.max(at, TL_FLIT + 1)
    elseif at > #segment then
      return "a TL flit starts in a full segment"
    else
      state.partial, state.message_bits = "", bits(header, present - 1, present - 2)
      fill()
    end
  end
  return fault
end

local function take_payload(state, flit, found)
  local runs = {}
  for index, run in ipairs(SECTOR_RUNS) do
    runs[index] = flit:sub(run[1] + 1, run[1] + run[2])
  end
  local sectors = table.concat(runs)
  for _, segment in ipairs(SEGMENTS) do
    local fault = take_segment(state, sectors:sub(segment[2], segment[3]),
      flit:byte(segment[1] + 1), found)
    if fault then return fault end
  end
end

local function next_number(number)
  return number % LAST_NUMBER + 1
end

-- Follows the numbers as the far end would, and says what becomes of the flit.
local function follow(state, header, is_clean_start)
  local whole = header.operation < ACK
  if state.last and header.operation == FIRST and
      (header.number - state.last) % LAST_NUMBER > WINDOW then
    state.last = nil -- No replay can bring what the capture lacks.
  end
  if is_clean_start and header.operation == FIRST and header.payload and
      (not state.last or header.number == next_number(state.last)) then
    state.last, state.trusted = (header.number - 2) % LAST_NUMBER + 1, true
    state.cache, state.waiting, state.owed, state.partial = {}, {}, 0, nil
  end
  if not state.last then return "skipped" end
  local expected = header.payload and next_number(state.last) or state.last
  state.trusted = whole and header.number == expected or
    not whole and state.trusted and header.number == expected % 8
  if not state.trusted then return "not next" end
  state.last = expected
  return "accepted"
end

local function read_header(flit)
  local word = bits_at(flit, 625, 23, 0)
  local header = {operation = bits(word, 23, 21), payload = bits(word, 20, 20) == 1}
  if header.operation < ACK then
    header.number = bits(word, 16, 8)
  else
    header.number, header.named = bits(word, 10, 8), bits(word, 19, 11)
  end
  return header
end

local function analyse_flit(state, flit, is_clean_start)
  local found, header = {fate = "dropped"}, read_header(flit)
  if not is_intact(flit) then
    found.fault, found.bad_crc, state.trusted = "bad CRC", true, false
  elseif header.operation >= RESERVED_OPERATION then
    found.fault, state.trusted = "reserved flit operation", false
  else
    found.fate = follow(state, header, is_clean_start)
    found.fault = found.fate == "accepted" and header.payload and take_payload(state, flit, found)
    if found.fault then state.last = nil end
  end
  return found
end

-- Sessions by channel and number, and what was found in each frame: Wireshark comes back to frames
-- in any order.
local sessions, findings

function flitway.init()
  sessions, findings = {}, {}
end

-- A transaction's halves lie scattered over flits, so they are shown as bytes of their own.
local function gather_payloads(frame)
  local payloads, at = {}, 0
  for _, flit in ipairs(frame) do
    for _, found in ipairs(flit) do
      if found.txn then
        payloads[#payloads + 1] = table.concat(found.txn.halves)
        found.txn.at, found.txn.halves, at = at, nil, at + found.txn.owed * HALF
      end
    end
  end
  frame.payloads = at > 0 and table.concat(payloads)
end

local function analyse_frame(buffer, count, size)
  local key, flags = buffer:raw(2, 2) .. buffer:raw(6, 4), buffer(1, 1):uint()
  local position, frame = buffer(14, 4):uint(), {}
  local state = sessions[key] or {position = position}
  local gap = (position - state.position) % 0x100000000
  sessions[key] = state
  if gap >= 0x80000000 then return frame end
  state.position, state.trusted = (position + count) % 0x100000000, state.trusted and gap == 0
  state.rows_by_source, state.secure = bits(flags, 0, 0) == 1, bits(flags, 1, 1) == 1
  for index = 1, count do
    frame[index] = analyse_flit(state, buffer:raw(CARRIER + (index - 1) * size, FLIT),
      index == 1 and bits(flags, 2, 2) == 1)
  end
  gather_payloads(frame)
  return frame
end

-- The tree

local function show_transaction(tree, range, txn, payloads)
  local item = tree:add(fields.txn, range)
  for name in ("kind command src dst tag vc length status attr meta asi offset token last poisoned " ..
      "sealed auth_tag"):gmatch("%S+") do
    if txn[name] ~= nil then item:add(fields["txn." .. name], range, txn[name]) end
  end
  local summary = string.format("%s %s>%d", txn.command, txn.src or "", txn.dst)
  if txn.sealed then
    summary = summary .. " (sealed)"
  elseif txn.command == "WriteMsg" and txn.meta == HELLO then
    summary = summary .. " (hello)"
  end
  if txn.region then
    item:add(fields["txn.address"], range, wide(txn.region):lshift(20) + txn.within)
  end
  if txn.data_halves > 0 then
    item:add(fields["txn.data"], payloads(txn.at, txn.data_halves * HALF))
  end
  if txn.owed > txn.data_halves then
    item:add(fields["txn.byte_enables"], payloads(txn.at + txn.data_halves * HALF, HALF))
  end
  item:append_text(": " .. summary)
  return summary
end

local function show_own_message(item, range, word)
  local type = bits(word, 8, 6)
  if type == REVISION then
    item:add(fields["dl.revision"], range, bits(word, 31, 24))
    item:add(fields["dl.rejoining"], range, bits(word, 16, 16))
  elseif type == DIGEST_HIGH or type == DIGEST_LOW then
    item:add(fields[type == DIGEST_HIGH and "dl.digest_high" or "dl.digest_low"], range, bits(word, 31, 9))
  elseif type == ROSTER then
    local text = string.char(bits(word, 17, 11), bits(word, 24, 18), bits(word, 31, 25))
    item:add(fields["dl.roster"], range, (text:gsub("%z.*", ""):gsub("%c", ";")))
  end
end

local function show_finding(tree, range, found, payloads)
  if found.control then
    local item = tree:add(fields["tl.type"], range, found.control.type)
    for _, place in ipairs(LAYOUTS[found.control.type]) do
      local value = found.control[place[1]]
      item:add(fields["tl." .. place[1]], range, place[1] == "region" and wide(value) or value)
    end
  elseif found.dl_message then
    local item = tree:add(fields["dl.message"], range, found.dl_message)
    item:add(fields["dl.message_class"], range, bits(found.dl_message, 5, 2))
    item:add(fields["dl.message_type"], range, bits(found.dl_message, 8, 6))
    if bits(found.dl_message, 5, 2) == OWN_CLASS then show_own_message(item, range, found.dl_message) end
  elseif found.tl_message then
    tree:add(fields["tl.message"], range, found.tl_message)
  else
    return show_transaction(tree, range, found.txn, payloads)
  end
end

local function show_flit(tree, range, parity, found, payloads, summaries)
  local item, place = tree:add(fields.dl, range), range(624, 3)
  local header = read_header(range:bytes():raw())
  item:append_text(string.format(": %s, %s", header.payload and "payload" or "NOP", found.fate))
  item:add(fields["dl.operation"], place, header.operation)
  item:add(fields["dl.payload"], place, header.payload)
  item:add(fields[header.named and "dl.short_number" or "dl.number"], place, header.number)
  if header.named then item:add(fields["dl.named"], place, header.named) end
  for _, segment in ipairs(header.payload and SEGMENTS or {}) do
    item:add(fields["dl.segment_header"], range(segment[1], 1))
  end
  item:add_le(fields["dl.crc"], range(FLIT - 4, 4))
  item:add(fields["dl.crc_ok"], range(FLIT - 4, 4), not found.bad_crc):set_generated()
  item:add(fields["dl.fate"], place, found.fate):set_generated()
  for _, each in ipairs(found) do
    summaries[#summaries + 1] = show_finding(item, range, each, payloads)
  end
  if parity then item:add(fields["dl.parity"], parity) end
  if found.bad_crc and parity then
    item:add_proto_expert_info(uncorrected)
    summaries[#summaries + 1] = "[not corrected]"
  elseif found.fault then
    item:add_proto_expert_info(violation, found.fault)
    summaries[#summaries + 1] = "[" .. found.fault .. "]"
  end
end

local function show_carrier(tree, buffer)
  tree:add(fields.version, buffer(0, 1))
  local flags = tree:add(fields.flags, buffer(1, 1))
  for name in ("rows_by_source secure clean_start coded admin_down"):gmatch("%S+") do
    flags:add(fields[name], buffer(1, 1))
  end
  tree:add(fields.channel, buffer(2, 2))
  tree:add(fields.count, buffer(4, 1))
  tree:add(fields.session, buffer(6, 4))
  tree:add(fields.peer_session, buffer(10, 4))
  tree:add(fields.position, buffer(14, 4))
end

function flitway.dissector(buffer, pinfo, root)
  if buffer:len() < CARRIER then return 0 end
  local tree, count = root:add(flitway, buffer()), buffer(4, 1):uint()
  local size = bits(buffer(1, 1):uint(), 3, 3) == 1 and CODED_FLIT or FLIT
  pinfo.cols.protocol = "flitway"
  show_carrier(tree, buffer)
  if buffer(0, 1):uint() ~= 1 or count == 0 or buffer(6, 4):uint() == 0 or
      buffer:reported_len() < CARRIER + count * size then
    tree:add_proto_expert_info(violation, "bad carrier header")
    return CARRIER
  end
  count = math.min(count, floor((buffer:len() - CARRIER) / size))
  local frame, summaries = findings[pinfo.number] or analyse_frame(buffer, count, size), {}
  local payloads = frame.payloads and ByteArray.new(frame.payloads, true):tvb("Transactions")
  findings[pinfo.number] = frame
  for index = 1, count do
    local range = buffer(CARRIER + (index - 1) * size, FLIT)
    local found = frame[index] or
      {fate = "from the past", bad_crc = not is_intact(range:bytes():raw())}
    local parity = size > FLIT and buffer(range:offset() + FLIT, size - FLIT)
    show_flit(tree, range, parity, found, payloads, summaries)
  end
  pinfo.cols.info = string.format("%d flit%s  %s", count, count == 1 and "" or "s",
    table.concat(summaries, ", "))
  return CARRIER + count * size
end

DissectorTable.get("ethertype"):add(0x88b5, flitway)
