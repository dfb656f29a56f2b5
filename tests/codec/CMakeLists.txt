tensord_test(codec_test SOURCES codec_test.cc LIBRARIES tensord_codec)
