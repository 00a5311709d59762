"""The policy, the devices and the records. Nothing here knows of Triton or torch."""
