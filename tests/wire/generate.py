#!/usr/bin/env python3
# SPDX-License-Identifier: Apache-2.0
"""Writes vectors.json and the sample captures, each with the .jsonl that decoding it must give.

    generate.py DIRECTORY [SEED]

A capture is one link: accelerator 0 sends requests to accelerators 1 to 3, and the switch brings their responses.
Fields, padding, messages and frame sizes vary at random within the rules, to exercise a receiver.
"""

import json
import struct
import sys
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random

import model as m

MEMORY = 4 << 20
DL_NO_OP = bytes(4)
ASK, ACCEPT = 4, 6


@dataclass
class Transaction:
    record: m.Record
    fields: m.Fields
    halves: list[tuple[int, bytes]]  # (message bit, half)


def halves_of(data: bytes) -> list[tuple[int, bytes]]:
    return [(0, data[at : at + 32]) for at in range(0, len(data), 32)]


def random_request(rng: Random, tag: int, commands: list[int]) -> Transaction:
    command, block = rng.choice(commands), rng.randrange(4) << 20 | rng.randrange(8) << 8
    unit = 64 if command == m.WRITE_FULL or rng.random() < 0.5 else 4
    offset = rng.randrange(0, 256, unit)
    length = rng.randrange(unit, 257 - offset, unit)
    attr = 0xFF if command == m.READ else 0
    if command in (m.ATOMIC_R, m.ATOMIC_NR):
        offset, length, attr = offset & ~7, 8, 1 << 2
    address, beats = block + offset, (offset + length - 1) // 64 - offset // 64 + 1
    # Order is promised within a channel, so each block keeps to one.
    route = dict(src=0, dst=rng.randint(1, 3), tag=tag, vc=block >> 8 & 3)
    record = dict(kind="request", command=m.NAMES[command], **route, address=hex(address), length=length)
    fields = dict(cmd=command, **route, pool=1, attr=attr, len=length // 4 - 1, addr=address >> 2)
    halves = []
    if command != m.READ:
        data = rng.randbytes(64 * beats)
        fields["beats"], record["data"], halves = beats - 1, data.hex(), halves_of(data)
    if command not in (m.READ, m.WRITE_FULL):
        enabled = rng.getrandbits(length) if command == m.WRITE else (1 << length) - 1
        mask = (enabled << offset).to_bytes(32, "little")
        record["byte_enables"] = mask.hex()
        halves.append((0, mask))
    return Transaction(record, fields, halves)


def response_to(request: Transaction, rng: Random) -> Transaction:
    asked = request.fields
    offset, is_read = asked["addr"] * 4 % 256, asked["cmd"] in (m.READ, m.ATOMIC_R)
    beats = (offset + asked["len"] * 4 + 3) // 64 - offset // 64 + 1
    route = dict(dst=asked["src"], tag=asked["tag"], vc=asked["vc"])
    record = dict(kind="response", command="ReadResponse" if is_read else "WriteResponse", **route, status=0)
    fields = dict(**route, pool=1, src=asked["dst"], read=is_read, last=is_read, len=(beats - 1) * is_read)
    data = rng.randbytes(64 * beats * is_read)
    if data:
        record["data"] = data.hex()
    return Transaction(record, fields, halves_of(data))


class Sender:
    """Packs transactions into TL flits."""

    def __init__(self, rng: Random) -> None:
        self.rng = rng
        self.cache: dict[tuple[int, int], int] = {}

    def encode(self, item: Transaction, room: int) -> bytes | None:
        """The item's control field, short or long at random, or None if it needs more sectors than `room`."""
        f, short = item.fields, self.rng.random() < 0.7
        if item.record["kind"] == "response":
            common = {name: f[name] for name in ("vc", "tag", "pool", "dst")}
            if not short and room >= 2:
                item.record["src"] = f["src"]
                return m.encode_field(m.RESPONSE, f)
            if f["read"] and not f["len"]:
                return m.encode_field(m.SHORT_BEAT, dict(common, last=1))
            return m.encode_field(m.SHORT_RESPONSE, dict(common, len=f["len"], read=f["read"]))
        region, codes = f["addr"] >> 18, {command: code for code, command in m.SHORT_COMMANDS.items()}
        ways = [way for way in range(4) if self.cache.get((f["dst"], way)) == region]
        if short and ways and room >= 2 and f["cmd"] in codes and f["addr"] % 16 == 0 and f["len"] % 16 == 15:
            common = {name: f[name] for name in ("vc", "tag", "pool", "src", "dst")}
            small = dict(cmd=codes[f["cmd"]], len=f["len"] // 16, addr=f["addr"] >> 4 & 0x3FFF, cway=ways[0])
            return m.encode_field(m.SHORT_REQUEST, common | small)
        if room < 4:
            return None
        way = self.rng.randrange(4)
        self.cache[f["dst"], way] = region
        return m.encode_field(m.REQUEST, dict(f, cload=1, cway=way))

    def flits(self, items: list[Transaction]) -> Iterator[tuple[int, bytes]]:
        waiting, backlog = deque(items), 0
        owed: deque[tuple[int, bytes]] = deque()
        while waiting or owed:
            if len(owed) >= 2:
                lower = (1, bytes(32)) if self.rng.random() < 0.02 else owed.popleft()
            else:
                control = b""
                while waiting and len(control) < 32 and backlog < 4 and self.rng.random() < 0.9:
                    field = self.encode(waiting[0], 8 - len(control) // 4)
                    if field is None:
                        break
                    control += bytes(-len(control) % len(field)) + field
                    owed += waiting.popleft().halves
                    backlog += 1
                lower = 0, control.ljust(32, b"\0")
            upper = owed.popleft() if owed else (0, bytes(32))
            backlog = max(0, backlog - 1)
            yield lower[0] | upper[0] << 1, lower[1] + upper[1]


def credit_flits(commands: int) -> list[tuple[int, bytes]]:
    """Pool credits of every class for at least this many transactions of four beats."""
    most = dict(request_commands=7, response_commands=7, request_data=28, response_data=28)
    return [(0, m.encode_field(m.CREDITS, most).ljust(64, b"\0"))] * -(-commands // 7)


def pack(tl_flits: list[tuple[int, bytes]], rng: Random) -> Iterator[tuple[bytes, bytes]]:
    """Yields (segment headers, sectors) for as many DL flits as these TL flits need."""
    waiting, carry = deque(tl_flits), b""
    while waiting or carry:
        headers, sectors = bytearray(), b""
        for first, last in m.SEGMENTS:
            size, header = (last - first) * 4, int(rng.random() < 0.05)
            segment = DL_NO_OP * header + carry
            for present, shift in (0x10, 2), (0x80, 5):
                if waiting and len(segment) < size and rng.random() < 0.9:
                    bits, flit = waiting.popleft()
                    header |= present | bits << shift
                    segment += flit
                else:
                    segment = segment.ljust(64, b"\0")
            headers.append(header)
            sectors += segment[:size].ljust(size, b"\0")
            carry = segment[size:]
        yield bytes(headers), sectors


class End:
    """One end of the link: numbers flits and puts them into frames."""

    def __init__(self, rng: Random, flags: int, most: int, lossy: bool) -> None:
        self.rng, self.flags, self.most, self.lossy = rng, flags, most, lossy
        self.session, self.position, self.last = rng.randrange(1, 2**32), 0, 511
        self.peer = self

    def frame(self, flits: list[bytes], flags: int = 0) -> bytes:
        macs = [b"\x02\x00" + end.session.to_bytes(4, "big") for end in (self.peer, self)]
        header = m.CARRIER.pack(1, self.flags | flags, 0, len(flits), self.session, self.peer.session, self.position)
        self.position += len(flits)
        return b"".join([*macs, m.ETHERTYPE.to_bytes(2, "big"), header, *flits])

    def idle(self) -> bytes:
        return self.frame([m.build_flit(m.flit_header(m.FIRST, False, self.last))] * min(5, self.most))

    def negotiate(self, command: int) -> bytes:
        """A flit with one step of bringing channel 0 online."""
        message = 8 << 2 | 4 << 6 | 0x8 << 16 | command << 20 | (0x8 << 24 if command == ACCEPT else 0)
        self.last = m.next_number(self.last)
        body = bytes([1, 0, 0, 0, 0]), message.to_bytes(628, "little")
        return self.frame(self.number([(self.last, body)], [m.FIRST]), m.CLEAN_START)

    def send(self, tl_flits: list[tuple[int, bytes]]) -> Iterator[bytes]:
        """Sends these TL flits from a clean start."""
        bodies, flags = deque(pack(tl_flits, self.rng)), m.CLEAN_START
        while bodies:
            batch = []
            for _ in range(min(len(bodies), self.rng.randint(1, self.most))):
                self.last = m.next_number(self.last)
                batch.append((self.last, bodies.popleft()))
            operations = [m.ACK if n % 3 and self.rng.random() < 0.5 else m.FIRST for n in range(len(batch))]
            first_try = self.frame(self.number(batch, operations), flags)
            fate = self.rng.choice(["lost", "replayed", "doubled", "", ""]) if self.lossy and not flags else ""
            yield from [first_try] * {"lost": 0, "doubled": 2}.get(fate, 1)
            if fate in ("lost", "replayed"):
                yield self.idle()
                request = m.flit_header(m.REPLAY_REQUEST, False, self.peer.last, batch[0][0])
                yield from (self.peer.frame([m.build_flit(request)]) for _ in range(3))
                yield self.frame(self.number(batch, [m.REPLAY] * len(batch)))
            flags = 0

    def number(self, batch: list[tuple[int, tuple[bytes, bytes]]], operations: list[int]) -> list[bytes]:
        return [
            m.build_flit(m.flit_header(operation, True, number, self.peer.last), *body)
            for (number, body), operation in zip(batch, operations)
        ]


def conversation(
    rng: Random, rounds: int, commands: list[int], most: int = 14, lossy: bool = False
) -> tuple[list[bytes], list[m.Record]]:
    """A link's frames from its start, and the transactions in them."""
    gpu, switch = End(rng, 0, most, lossy), End(rng, m.ROWS_BY_SOURCE, most, lossy)
    gpu.peer, switch.peer = switch, gpu
    frames = [end.idle() for _ in range(5) for end in (gpu, switch)]
    frames += [end.negotiate(step) for step in (ASK, ACCEPT, ACCEPT) for end in (gpu, switch)]
    complete = 1, bytes([m.CREDITS_COMPLETE]).ljust(64, b"\0")
    for end in gpu, switch:
        frames += end.send([*credit_flits(28), complete])
    records = []
    for _ in range(rounds):
        requests = [random_request(rng, tag, commands) for tag in rng.sample(range(2048), 28)]
        responses = [response_to(request, rng) for request in requests]
        for end, items in (gpu, requests), (switch, responses):
            frames += end.send(list(Sender(rng).flits(items)))
            records += [item.record for item in items]
        for end, kind, items in (switch, "request", requests), (gpu, "response", responses):
            frames += end.send(list(returned_credits(kind, items)))
    return frames, records


def returned_credits(kind: str, items: list[Transaction]) -> Iterator[tuple[int, bytes]]:
    for at in range(0, len(items), 7):
        some = items[at : at + 7]
        counts = {f"{kind}_commands": len(some), f"{kind}_data": sum(len(item.halves) // 2 for item in some)}
        yield 0, m.encode_field(m.CREDITS, counts).ljust(64, b"\0")


def write_pcap(path: Path, frames: list[bytes]) -> None:
    parts = [struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1)]
    parts += [struct.pack("<4I", 0, n, len(frame), len(frame)) + frame for n, frame in enumerate(frames)]
    path.write_bytes(b"".join(parts))


def vectors(rng: Random) -> m.Record:
    fields = []
    for kind, layout in enumerate(m.LAYOUTS):
        for _ in range(2):
            values = {name: rng.getrandbits(high - low + 1) for name, (high, low) in layout.items()}
            fields.append(dict(type=kind, values=values, bytes=m.encode_field(kind, values).hex()))
    counting = bytes(n % 251 for n in range(628))
    flits = [
        dict(what="NOP, number 511", bytes=m.build_flit(m.flit_header(m.FIRST, False, 511)).hex()),
        dict(what="payload 300 acknowledging 77; segment headers 90 90 90 90 90 (hex); sector byte n is n mod 251",
             bytes=m.build_flit(m.flit_header(m.ACK, True, 300, 77), b"\x90" * 5, counting).hex()),
    ]  # fmt: skip
    return dict(control_fields=fields, dl_flits=flits)


def main(directory: Path, seed: int) -> None:
    rng, everything = Random(seed), [m.READ, m.WRITE, m.WRITE_FULL, m.WRITE_FULL, m.ATOMIC_R, m.ATOMIC_NR]
    (directory / "vectors.json").write_text(json.dumps(vectors(rng), indent=1) + "\n")
    captures = {
        "mixed": conversation(rng, 4, everything),
        "mtu1500": conversation(rng, 2, everything, most=2),
        "replays": conversation(rng, 4, everything, most=4, lossy=True),
    }
    for name, (frames, records) in captures.items():
        assert list(m.decode(iter(frames))) == records, name
        write_pcap(directory / f"{name}.pcap", frames)
        (directory / f"{name}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 1)
