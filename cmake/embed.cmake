# Writes the bytes of INPUT to OUTPUT as a C++ initializer list, for a source file to include.
file(READ ${INPUT} hex HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
file(WRITE ${OUTPUT} "${bytes}\n")
