"""Decides when a kernel's programs run, and lets the host watch and stop them.

Every kernel gets one more parameter, the control block (`control`), and returns early when the host
sets a flag in it (`stops`). A kernel whose programs wait for each other (`waits`) is turned into a
coroutine (`resumable`), and one work-group runs its programs in turn (`turns`). A checked kernel
runs in one work-group too (`serial`). `host` is the host's side of the control block.
"""
