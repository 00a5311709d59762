"""Decides when a kernel's programs run, and lets the host watch and stop them.

Every kernel gets one more parameter, the `control` block, and returns early when that says so
(`stops`). If a kernel `waits` for other programs, it is made `resumable`, and one work-group gives
its programs `turns`. A checked kernel runs in one work-group too (`serial`). `host` is the other
side of the control block.
"""
