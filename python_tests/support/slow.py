"""The tests that CI has no time for. Quicker tests of the same code stay in it."""

import re

SLOW_TESTS = re.compile(
    r"""
      test_it_measures_a_cache_of_kernels
    | test_a_training_step_matches_eager_with_a_kernel_rebuilt\[transformer
    | test_a_report_lists_the_xpus_configs_whatever_is_cached
    | test_commands\[(explaining-spills|inductor|start-sooner)
    | test_setup_survives_a_kill
    | test_doctor_asks_for_no_ocloc
    | test_install_use_and_uninstall\[git
    | test_(conv|matmul)_builds.py::\w+\[pvc
    | test_layers_of_real_networks\[case[0-3]
    | test_(conv|row_ops_in_torch).py::test_opcheck
    | test_json_result\[reference
    | test_strided_views_that_reach_past_2_to_the_31\[[12]
    | test_awkward_problems_with_nan_around_every_buffer.*_i64
    | test_every_algorithm_of_the_narrow_dtypes\[False
    | test_options_change_no_binary_and_no_generated_source\[hip
    | test_commands\[prebuilding
    | test_debian_12s_driver | test_the_recipe_for_a_container | test_pytest_for_two_cards
    | test_a_model_gives_the_same_bundle | test_a_gpus_cache_is_rebuilt_for_another_card\[stock
    | test_an_interrupted_run_leaves_the_earlier_bundle_whole\[SIGINT
    | test_the_builds_of_triton_and_the_plugin.*runtime
    | test_inductors_workers_and_its_static_launcher_are_served | test_inductors_cache_of_one_card
    | test_hopper_tiles_fit\[(fp8_fast|16bit-\w+-(128x192|64x256|64x192|64x32|16x16)x)
    | test_an_input_may_have_any_rank_and_strides | test_a_converted_model_can_be_exported
    | test_dilated_depthwise_layers\[backward_data
    | test_inductors_kernels_are_reported\[sm_90-xpu
    | test_int8_layers_on_few_rows_end_spill_free\[dg2
    """,
    re.VERBOSE,
)
