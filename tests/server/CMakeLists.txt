add_library(tensord_test_server STATIC fake_device.cc test_server.cc)
target_link_libraries(tensord_test_server PUBLIC tensord_server)

tensord_test(server_parts_test
  SOURCES fair_queue_test.cc intake_policy_test.cc memory_policy_test.cc placement_test.cc
          repeats_test.cc resources_test.cc scheduler_test.cc self_check_test.cc store_test.cc
          tenants_test.cc
  LIBRARIES tensord_test_server)
tensord_test(server_test
  SOURCES benchmark_test.cc caller.cc device_test.cc load_test.cc memory_test.cc op_service_test.cc
          tensor_service_test.cc
  LIBRARIES tensord_test_server absl::log_globals)
