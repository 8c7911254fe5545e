import zlib

from hypothesis import given, settings
from hypothesis import strategies as st

from qfpga.spec import link

AWKWARD = [link.FLAG, link.ESCAPE, link.FLAG ^ link.ESCAPE_MASK, link.ESCAPE ^ link.ESCAPE_MASK, 0]
contents = st.lists(st.sampled_from(AWKWARD) | st.integers(0, 255), max_size=40).map(bytes)


def test_a_frame_on_the_line():
    checksum = zlib.crc32(b"\x01\x7e\x7d").to_bytes(4, "little")
    assert link.frame(b"\x01\x7e\x7d") == b"\x7e\x01\x7d\x5e\x7d\x5d" + checksum + b"\x7e"


@settings(derandomize=True)
@given(contents)
def test_any_content_comes_back_and_holds_no_flag(content):
    before, inside, after = link.frame(content).split(link.FLAG_BYTE)
    assert before == after == b""
    assert link.unframe(inside) == content


@settings(derandomize=True)
@given(contents.filter(len), st.data())
def test_a_flipped_bit_is_noticed(content, data):
    inside = bytearray(link.frame(content)[1:-1])
    inside[data.draw(st.integers(0, len(inside) - 1))] ^= 1 << data.draw(st.integers(0, 7))
    assert link.unframe(bytes(inside)) is None


def test_only_this_version_identifies():
    identity = link.Identity(address_bits=17, beat_bytes=16, answer_bytes=2, clock_hz=250_000_000)
    encoded = identity.encode()
    assert link.Identity.decode(encoded) == identity
    assert link.Identity.decode(b"qf\x02" + encoded[3:]) is None
    assert link.Identity.decode(encoded[:-1]) is None
