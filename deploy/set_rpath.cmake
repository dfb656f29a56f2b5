# Overwrites the library search path in FILE with RPATH, which must be no longer than the old one.
file(RPATH_SET FILE "${FILE}" NEW_RPATH "${RPATH}")
