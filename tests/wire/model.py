#!/usr/bin/env python3
# SPDX-License-Identifier: Apache-2.0
"""A slow, plain reading of docs/wire.md, to check flitway against.

    model.py decode FILE.pcap    one JSON object a line; exit status 1 on a violation

It reads classic Ethernet pcap files. It skips DL messages, and does not correct FEC errors or check tags or pacing.
"""

import json
import signal
import struct
import sys
import zlib
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

Fields = dict[str, int]
Record = dict[str, Any]

ETHERTYPE = 0x88B5
CARRIER = struct.Struct("!BBHBxIII")
ROWS_BY_SOURCE, SECURE, CLEAN_START, CODED = 1, 2, 4, 8


class Violation(Exception):
    """The sender broke the protocol."""


# Data link

SEGMENTS = [(0, 32), (32, 64), (64, 96), (96, 127), (127, 157)]
SEGMENT_HEADERS = [67, 195, 323, 451, 579]
FIRST, REPLAY, ACK, REPLAY_REQUEST = range(4)

# (offset in the flit, sector, byte of that sector, length)
RUNS = [
    (0, 0, 0, 64), (64, 31, 0, 3), (68, 16, 0, 60), (128, 47, 0, 3), (131, 31, 3, 1), (132, 32, 0, 60),
    (192, 63, 0, 2), (194, 47, 3, 1), (196, 48, 0, 60), (256, 79, 0, 2), (258, 63, 2, 2), (260, 64, 0, 60),
    (320, 95, 0, 1), (321, 79, 2, 2), (324, 80, 0, 60), (384, 111, 0, 1), (385, 95, 1, 3), (388, 96, 0, 60),
    (448, 111, 1, 3), (452, 112, 0, 60), (512, 127, 0, 64), (576, 156, 0, 3), (580, 143, 0, 44),
    (627, 156, 3, 1), (628, 154, 0, 8),
]  # fmt: skip


def crc(flit: bytes) -> bytes:
    value = zlib.crc32(flit[:636] + bytes(4))
    return int(f"{value:032b}"[::-1], 2).to_bytes(4, "little")


def next_number(number: int) -> int:
    return number % 511 + 1


def flit_header(operation: int, payload: bool, number: int, acknowledged: int = 0) -> int:
    numbers = number << 8 if operation < ACK else acknowledged << 11 | (number & 7) << 8
    return operation << 21 | payload << 20 | numbers


def build_flit(header: int, segment_headers: bytes = bytes(5), sectors: bytes = bytes(628)) -> bytes:
    flit = bytearray(640)
    for at, sector, byte, length in RUNS:
        flit[at : at + length] = sectors[sector * 4 + byte :][:length]
    for at, value in zip(SEGMENT_HEADERS, segment_headers):
        flit[at] = value
    flit[624:627] = header.to_bytes(3, "little")
    flit[636:] = crc(bytes(flit))
    return bytes(flit)


def sectors_of(flit: bytes) -> bytes:
    sectors = bytearray(628)
    for at, sector, byte, length in RUNS:
        start = sector * 4 + byte
        sectors[start : start + length] = flit[at : at + length]
    return bytes(sectors)


class Unpacker:
    """Turns payload flits into (message bits, TL flit) pairs."""

    def __init__(self) -> None:
        self.partial: bytes | None = None
        self.bits = 0

    def feed(self, flit: bytes) -> Iterator[tuple[int, bytes]]:
        sectors = sectors_of(flit)
        for (first, last), where in zip(SEGMENTS, SEGMENT_HEADERS):
            header, segment = flit[where], sectors[first * 4 : last * 4]
            at = yield from self._fill(segment, 4 * (header & 1))
            for present, bits in (header >> 4 & 1, header >> 2 & 3), (header >> 7, header >> 5 & 3):
                if not present:
                    at = max(at, 64)
                    continue
                if at >= len(segment):
                    raise Violation("a TL flit starts in a full segment")
                self.partial, self.bits = b"", bits
                at = yield from self._fill(segment, at)

    def _fill(self, segment: bytes, at: int) -> Any:
        if self.partial is None:
            return at
        taken = segment[at:][: 64 - len(self.partial)]
        self.partial += taken
        if len(self.partial) == 64:
            whole, self.partial = self.partial, None
            yield self.bits, whole
        return at + len(taken)


# Transaction layer

CREDITS, REQUEST, RESPONSE, SHORT_REQUEST, SHORT_BEAT, SHORT_RESPONSE = range(6)
SECTORS = [1, 4, 2, 2, 1, 1]
LAYOUTS: list[dict[str, tuple[int, int]]] = [
    dict(request_commands=(27, 22), response_commands=(21, 16), request_data=(15, 8), response_data=(7, 0)),
    dict(cmd=(123, 118), vc=(117, 116), asi=(115, 114), tag=(113, 103), pool=(102, 102), attr=(101, 94),
         len=(93, 88), meta=(87, 80), addr=(79, 25), src=(24, 15), dst=(14, 5), cload=(4, 4), cway=(3, 2),
         beats=(1, 0)),
    dict(vc=(59, 58), tag=(57, 47), pool=(46, 46), len=(45, 44), offset=(43, 42), status=(41, 38),
         read=(37, 37), last=(36, 36), src=(35, 26), dst=(25, 16)),
    dict(cmd=(59, 57), vc=(56, 55), asi=(54, 53), tag=(52, 42), pool=(41, 41), len=(40, 39), meta=(38, 36),
         addr=(35, 22), src=(21, 12), dst=(11, 2), cway=(1, 0)),
    dict(vc=(27, 26), tag=(25, 15), pool=(14, 14), dst=(13, 4), offset=(3, 2), last=(1, 1)),
    dict(vc=(27, 26), tag=(25, 15), pool=(14, 14), dst=(13, 4), len=(3, 2), read=(1, 1)),
]  # fmt: skip

READ, WRITE, WRITE_FULL, WRITE_MSG, ATOMIC_R, ATOMIC_NR = 0x03, 0x28, 0x29, 0x2A, 0x30, 0x32
NAMES = {READ: "Read", WRITE: "Write", WRITE_FULL: "WriteFull", WRITE_MSG: "WriteMsg",
         ATOMIC_R: "AtomicR", ATOMIC_NR: "AtomicNR"}  # fmt: skip
VENDOR = {*range(0x08, 0x10), *range(0x2C, 0x30), *range(0x3C, 0x40)}
SHORT_COMMANDS = {0: READ, 4: WRITE, 6: WRITE_FULL}
CREDITS_COMPLETE, POISON = 0x01, 0x20


def encode_field(kind: int, values: Fields) -> bytes:
    word = kind << SECTORS[kind] * 32 - 4
    for name, value in values.items():
        high, low = LAYOUTS[kind][name]
        assert value >> high - low + 1 == 0, name
        word |= value << low
    return word.to_bytes(SECTORS[kind] * 4, "little")


def decode_control(half: bytes) -> list[tuple[int, Fields]]:
    """The fields of a control half, in ascending order."""
    fields, top = [], 8
    while top:
        kind = half[top * 4 - 1] >> 4
        if kind > SHORT_RESPONSE:
            raise Violation(f"reserved field type {kind}")
        if top % SECTORS[kind]:
            raise Violation("a field is not aligned to its size")
        word = int.from_bytes(half[(top - SECTORS[kind]) * 4 : top * 4], "little")
        top -= SECTORS[kind]
        fields.append((kind, {n: word >> lo & (2 << hi - lo) - 1 for n, (hi, lo) in LAYOUTS[kind].items()}))
    return fields[::-1]


@dataclass
class Pending:
    record: Record
    data_halves: int
    masked: bool = False
    halves: list[bytes] = field(default_factory=list)

    def missing(self) -> int:
        return self.data_halves + self.masked - len(self.halves)

    def finish(self) -> Record:
        if self.data_halves:
            self.record["data"] = b"".join(self.halves[: self.data_halves]).hex()
        if self.masked:
            self.record["byte_enables"] = self.halves[-1].hex()
        return self.record


class Parser:
    """Turns TL flits into transactions, and tallies the credits that they grant and spend."""

    def __init__(self, flags: int) -> None:
        self.row = "src" if flags & ROWS_BY_SOURCE else "dst"
        self.secure = bool(flags & SECURE)
        self.cache: dict[tuple[int, int], int] = {}
        self.pending: deque[Pending] = deque()
        self.granted: Counter[tuple[str, int | None]] = Counter()
        self.spent: Counter[tuple[str, int | None]] = Counter()
        self.shares_data = False

    def owed(self) -> int:
        return sum(p.missing() for p in self.pending)

    def feed(self, bits: int, flit: bytes) -> Iterator[Record]:
        lower, upper, owed = flit[:32], flit[32:], self.owed()
        commands = 0
        if bits & 1 or owed >= 2:
            self._take(lower, bits & 1)
        else:
            commands = self._control(lower)
        if self.secure and commands:
            if owed or commands > 4 or bits & 2:
                raise Violation("no room for authentication tags")
        else:
            self._take(upper, bits >> 1)
        while self.pending and not self.pending[0].missing():
            yield self.pending.popleft().finish()

    def _take(self, half: bytes, is_message: int) -> None:
        waiting = next((p for p in self.pending if p.missing()), None)
        if is_message and half[0] == POISON:
            if not waiting or len(waiting.halves) >= waiting.data_halves:
                raise Violation("poison where no data is owed")
            waiting.record["poisoned"] = True
            waiting.halves.append(bytes(32))
        elif is_message:
            if half[0] > CREDITS_COMPLETE:
                raise Violation(f"reserved message type {half[0]}")
            self.shares_data |= half[0] == CREDITS_COMPLETE and bool(half[1] & 1)
        elif waiting:
            waiting.halves.append(half)
        elif any(half):
            raise Violation("an upper half holds something though nothing is owed")

    def _control(self, half: bytes) -> int:
        fields = decode_control(half)
        self._grant([f for kind, f in fields if kind == CREDITS])
        commands = [(kind, f) for kind, f in fields if kind != CREDITS]
        for kind, f in commands:
            item = self._request(kind, f) if kind in (REQUEST, SHORT_REQUEST) else self._response(kind, f)
            channel = None if f["pool"] else f["vc"]
            self.spent[item.record["kind"] + "_commands", channel] += 1
            self.spent[item.record["kind"] + "_data", channel] += item.data_halves // 2
            self.pending.append(item)
        return len(commands)

    def _grant(self, fields: list[Fields]) -> None:
        seen = set()
        for name, value in (pair for f in fields for pair in f.items()):
            width = 5 if name.endswith("data") else 3
            count = value & (1 << width) - 1
            key = name, value >> width & 3 if value >> width + 2 else None
            if count and key in seen:
                raise Violation("two counts for one kind of credit in a control half")
            if count:
                seen.add(key)
                self.granted[key] += count

    def _request(self, kind: int, f: Fields) -> Pending:
        entry = f[self.row], f["cway"]
        if kind == SHORT_REQUEST:
            if f["cmd"] not in SHORT_COMMANDS:
                raise Violation("reserved short command")
            if entry not in self.cache:
                raise Violation("a short request misses the address cache")
            command, address = SHORT_COMMANDS[f["cmd"]], self.cache[entry] << 20 | f["addr"] << 6
            length, beats = 64 * (f["len"] + 1), f["len"] + 1
        else:
            command, address, length, beats = f["cmd"], f["addr"] << 2, 4 * (f["len"] + 1), f["beats"] + 1
            if f["cload"]:
                self.cache[entry] = address >> 20
        if command not in NAMES and command not in VENDOR:
            raise Violation(f"reserved command {command:#x}")
        if command in (READ, WRITE, WRITE_FULL) and not self.secure and address % 256 + length > 256:
            raise Violation("a request crosses a 256-byte block")
        record = dict(kind="request", command=NAMES.get(command, f"Vendor{command:02X}"), src=f["src"],
                      dst=f["dst"], tag=f["tag"], vc=f["vc"], address=hex(address), length=length)  # fmt: skip
        has_data = command >= 0x20
        return Pending(record, 2 * beats * has_data, has_data and command != WRITE_FULL)

    def _response(self, kind: int, f: Fields) -> Pending:
        is_read = kind == SHORT_BEAT or f["read"]
        record = dict(kind="response", command="ReadResponse" if is_read else "WriteResponse",
                      dst=f["dst"], tag=f["tag"], vc=f["vc"], status=f.get("status", 0))  # fmt: skip
        if kind == RESPONSE:
            record["src"] = f["src"]
        return Pending(record, 2 * (f.get("len", 0) + 1) * is_read)


# Captures


class Direction:
    """One end's session, followed as its peer would follow it."""

    def __init__(self, position: int) -> None:
        self.position = position
        self.whole = position == 0
        self.last: int | None = None
        self.certain = True
        self.unpacker = Unpacker()
        self.parser = Parser(0)

    def start(self, flags: int, flit: bytes) -> None:
        header = int.from_bytes(flit[624:627], "little")
        if header >> 20 != FIRST << 1 | 1:
            raise Violation("a clean start that is not a numbered first transmission")
        number = header >> 8 & 511
        if self.last is None:
            self.last, self.parser = (number - 2) % 511 + 1, Parser(flags)
            self.whole &= number == 1
        elif number == next_number(self.last):
            if self.unpacker.partial is not None or self.parser.owed():
                raise Violation("a clean start in the middle of something")
            self.parser.cache.clear()

    def accepts(self, flit: bytes) -> bool:
        header = int.from_bytes(flit[624:627], "little")
        if header >> 21 > REPLAY_REQUEST:
            raise Violation("reserved flit operation")
        if self.last is None:
            return False
        payload = bool(header >> 20 & 1)
        expected = next_number(self.last) if payload else self.last
        if header >> 21 < ACK:
            self.certain = header >> 8 & 511 == expected
        else:
            self.certain &= header >> 8 & 7 == expected & 7
        if self.certain:
            self.last = expected
        return self.certain and payload


def check_credits(sender: Direction, receiver: Direction | None) -> None:
    if not (receiver and sender.whole and receiver.whole):
        return
    left = receiver.parser.granted.copy()
    left.subtract(sender.parser.spent)
    if receiver.parser.shares_data:
        left["request_data", None] += left.pop(("response_data", None), 0)
    for (name, _), count in left.items():
        if count < 0:
            raise Violation(f"sent without a credit for {name}")


def read_pcap(path: str) -> Iterator[bytes]:
    with open(path, "rb") as file:
        order = "<" if file.read(24)[3] == 0xA1 else ">"
        while len(header := file.read(16)) == 16:
            yield file.read(struct.unpack(order + "4I", header)[2])


def decode(frames: Iterator[bytes]) -> Iterator[Record]:
    directions: dict[tuple[int, int], Direction] = {}
    for index, frame in enumerate(frames, 1):
        at = 12
        while frame[at : at + 2] in (b"\x81\x00", b"\x88\xa8"):
            at += 4
        if int.from_bytes(frame[at : at + 2], "big") != ETHERTYPE:
            continue
        try:
            yield from decode_frame(frame[at + 2 :], index, directions)
        except Violation as violation:
            yield dict(kind="violation", frame=index, cause=str(violation))
            return


def decode_frame(body: bytes, index: int, directions: dict[tuple[int, int], Direction]) -> Iterator[Record]:
    version, flags, channel, count, session, peer, position = CARRIER.unpack_from(body)
    size = 680 if flags & CODED else 640
    if version != 1 or not count or not session or len(body) < CARRIER.size + count * size:
        raise Violation("bad carrier header")
    end = directions.setdefault((channel, session), Direction(position))
    gap = (position - end.position) % 2**32
    if gap >= 2**31:
        return
    end.certain &= gap == 0
    end.position = (position + count) % 2**32
    for n in range(count):
        flit = body[CARRIER.size + n * size :][:640]
        if flit[636:] != crc(flit):
            end.certain = False
            yield dict(kind="violation", frame=index, cause="bad CRC")
            continue
        if n == 0 and flags & CLEAN_START:
            end.start(flags, flit)
        if end.accepts(flit):
            for bits, tl_flit in end.unpacker.feed(flit):
                yield from end.parser.feed(bits, tl_flit)
            check_credits(end, directions.get((channel, peer)))


def main(arguments: list[str]) -> int:
    if len(arguments) != 2 or arguments[0] != "decode":
        print(__doc__, file=sys.stderr)
        return 2
    status = 0
    for record in decode(read_pcap(arguments[1])):
        print(json.dumps(record))
        status |= record["kind"] == "violation"
    return status


if __name__ == "__main__":
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    sys.exit(main(sys.argv[1:]))
