"""Native builds: Intel's ocloc and IGC turn SPIR-V into a zebin. Nothing here imports Triton."""
