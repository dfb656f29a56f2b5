# Run by `cmake --install`. Copies client_header, and the project's headers that it leads to, into
# staging_dir. Their includes gain "tensord/", so that "client/" and "kernels/" do not enter a user's
# include path.

function(stage_header source name)
  file(READ "${source}" text)
  string(REGEX MATCHALL "#include \"(client|kernels)/[^\"]+" includes "${text}")
  string(REGEX REPLACE "#include \"(client|kernels)/" "#include \"tensord/\\1/" text "${text}")
  file(WRITE "${staging_dir}/${name}" "${text}")
  list(TRANSFORM includes REPLACE "#include \"" "")
  foreach(header IN LISTS includes)
    if(NOT EXISTS "${staging_dir}/${header}")
      stage_header("${source_dir}/${header}" "${header}")
    endif()
  endforeach()
endfunction()

file(REMOVE_RECURSE "${staging_dir}")
stage_header("${client_header}" client.h)
cmake_path(REPLACE_FILENAME client_header steps.h OUTPUT_VARIABLE steps_header)
stage_header("${steps_header}" steps.h)
