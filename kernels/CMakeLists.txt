add_subdirectory(core)
add_subdirectory(cpu)
add_subdirectory(cuda)
add_subdirectory(ops)
