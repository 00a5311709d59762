"""The plugin's entries in a kernel's metadata, which Triton stores in its cache with the binary."""

# The decision record, once a build has been kept.
DECISION_KEY = "large_grf_decision"
# For a kernel that the driver will build: what the policy needs to know at that time.
PLAN_KEY = "large_grf_plan"
