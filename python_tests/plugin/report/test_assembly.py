"""The reader of IGC's listings, on made-up text and against the compiler's own line table."""

import bisect
import io

import pytest
from elftools.elf.elffile import ELFFile
from hypothesis import given, settings
from hypothesis import strategies as st

from support import spilling
from support.explained import job_for
from triton_grf._native import assembly
from triton_grf._report.build.trials import Trial, Trials, _with_dump
from triton_grf._report.explain.debug_info import at_call_sites

VIRTUAL = """
    FILE "/a b/kern\\xc3\\xabl.py"
    LOC 5
    mov (M1, 32) V1 V2     /// $1
    LOC 7
    add (M1, 32) V1 V1 V2  /// $3
    FILE "/other.py"
    LOC 9
    ret (M1, 1)            /// $6
"""
LISTING = """//.thread_config numGRF=256, numAcc=8
//.instCount 5
//.spill size 128
entry:
// Line 9:  x = "// spill to offset[0*64]"
        mov (16|M0)  r1 r2  {Compacted,$3} // $1
(W)     store.ugm  ss[a0.2] r1  {$6} // desc:0x1 //  spill to offset[0*64] of ?; ; $1
_0_001:
(W)     load.ugm  r1 ss[a0.2]  {$1} // desc:0x2 //  fill from offset[0*64] of ?; ; $3
(W)     load.ugm  r1 ss[a0.2]  {$1} // desc:0x2 //  fill from offset[1*64] of ?; ;
(W&f0.0) jmpi  _0_001  {Compacted}
(W)     load.ugm  r1 ss[a0.2]  // desc:0x2 //  fill from offset[0*64] of ?; ; $6
"""


def test_spill_code_gets_the_line_that_it_serves_and_not_the_marker_above_it():
    assert assembly.read_header(LISTING) == assembly.Header(256, 128, 5)
    assert assembly.read_transfers(LISTING, VIRTUAL) == [
        assembly.Transfer(True, "/a b/kernël.py", 5, False, 8),
        assembly.Transfer(False, "/a b/kernël.py", 7, True, 24),
        assembly.Transfer(False, "/a b/kernël.py", 7, True, 40),
        assembly.Transfer(False, "/other.py", 9, False, 64),
    ]


def test_without_line_information_the_counts_remain():
    transfers = assembly.read_transfers(LISTING, "")
    assert [(transfer.file, transfer.line) for transfer in transfers] == [(None, None)] * 4


@given(st.dictionaries(st.integers(0, 7), st.lists(st.integers(0, 7), max_size=3)))
def test_a_block_is_in_a_loop_if_it_reaches_itself(successors):
    def reachable(block):
        found = set(successors.get(block, ()))
        for _ in range(8):
            found |= {target for source in found for target in successors.get(source, ())}
        return found

    assert assembly.blocks_in_loops(successors) == {b for b in range(8) if b in reachable(b)}


def test_a_loop_of_many_blocks_needs_no_recursion():
    count = 20_000
    assert len(assembly.blocks_in_loops({n: [(n + 1) % count] for n in range(count)})) == count


@settings(max_examples=60)
@given(st.integers(0, len(LISTING)), st.integers(0, 40), st.text(max_size=20) | st.just("9" * 5000))
def test_damaged_listings_give_an_answer(start, length, noise):
    listing, virtual = (
        text[:start] + noise + text[start + length :] for text in (LISTING, VIRTUAL)
    )
    header = assembly.read_header(listing)
    assert header is None or header.grf >= 0
    transfers = assembly.read_transfers(listing, virtual)
    assert len(transfers) <= 6
    assert all((transfer.file is None) == (transfer.line is None) for transfer in transfers)


def test_damaged_debug_information_leaves_the_librarys_line():
    transfers = [assembly.Transfer(True, "/site/triton/language/standard.py", 9, False, 0)]
    assert at_call_sites(transfers, b"\x7fELF, and no more") == transfers


def test_of_two_dumps_the_one_that_matches_the_binary_is_read(tmp_path):
    (tmp_path / "k_simd32.asm").write_text(LISTING)
    (tmp_path / "k_1_simd32.asm").write_text(LISTING.replace("128", "64").replace("t 5", "t 6"))
    found = [_with_dump(Trial(256, 4, spill), tmp_path).instructions for spill in (128, 64, 32)]
    assert found == [5, 6, None]


@pytest.mark.parametrize(("device", "block"), [("pvc", 2048), ("dg2", 1024)])
def test_a_real_build_agrees_with_its_debug_information(tmp_path, device, block):
    job = job_for(spilling.loop_and_sum, block, 1, tmp_path, device=device)
    trial = Trials(job, 1).build(128, 1, listed=True)
    transfers = assembly.read_transfers(trial.dump.listing, trial.dump.virtual_listing)
    elf = ELFFile(io.BytesIO(trial.dump.debug_file))
    dwarf = elf.get_dwarf_info(relocate_dwarf_sections=False)
    entries = dwarf.line_program_for_CU(next(dwarf.iter_CUs())).get_entries()
    states = [entry.state for entry in entries if entry.state]
    addresses = [state.address for state in states]
    expected = [states[bisect.bisect(addresses, t.offset) - 1].line for t in transfers]
    assert [transfer.line for transfer in transfers] == expected
    looping = {transfer.line for transfer in transfers if transfer.in_loop}
    assert spilling.line_of(spilling.loop_and_sum, "in the loop") in looping < set(expected)
