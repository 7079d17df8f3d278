gpurec_sources(sources)
gpurec_test(sdk_tests SOURCES ${sources} ${record}/sdk/streams/event_clock.cpp
            USES gpurec gpurec_sources)
