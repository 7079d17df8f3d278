gpurec_layer(base
  SOURCES base/clock.cpp base/error.cpp base/file.cpp base/mapping.cpp base/process.cpp
          base/quantity.cpp base/text.cpp
  USES fmt::fmt-header-only dependency::utf8 Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(gpurec_base PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(gpurec_base PUBLIC GPUREC_VERSION="${PROJECT_VERSION}")

gpurec_layer(ring
  SOURCES ring/directory.cpp ring/layout.cpp ring/reader.cpp ring/writer.cpp
  USES gpurec_base)

# ---- Inside the traced program

add_library(gpurec SHARED
  recorder/definitions.cpp recorder/process_recorder.cpp recorder/thread_recorder.cpp
  sdk/boundary.cpp sdk/buffer.cpp sdk/conformance.cpp sdk/event_clock.cpp sdk/event_pool.cpp
  sdk/events.cpp sdk/memory.cpp sdk/session.cpp sdk/session_writer.cpp sdk/state.cpp sdk/stream.cpp
  sdk/stream_api.cpp sdk/zone_list.cpp sdk/zones.cpp)
add_library(gpurec::gpurec ALIAS gpurec)
target_include_directories(gpurec PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                         $<INSTALL_INTERFACE:include>)
target_link_libraries(gpurec PRIVATE gpurec_backend_support gpurec_collector)
gpurec_make_guest(gpurec recorder/exports.map)
include(../cmake/package.cmake)

gpurec_layer(backend_support
  SOURCES recorder/device_clock.cpp recorder/ticker.cpp
  USES gpurec_base)

if(TARGET dependency::cuda_headers)
  gpurec_backend(cuda
    SOURCES activity.cpp api_table.cpp buffers.cpp calls.cpp cupti_library.cpp cupti_search.cpp
            driver.cpp injection.cpp
    USES dependency::cuda_headers)
endif()

if(TARGET dependency::opencl_headers)
  gpurec_backend(opencl
    SOURCES catalog.cpp command_buffers.cpp commands.cpp in_flight.cpp layer.cpp queues.cpp
            tracer.cpp
    USES dependency::opencl_headers)
endif()

# ---- Outside it

gpurec_layer(format
  SOURCES format/chunk.cpp format/chunk_reader.cpp format/compression.cpp format/decoder.cpp
          format/encoder.cpp format/name_texts.cpp format/open_work.cpp
  USES gpurec_base dependency::xxhash dependency::zstd)

gpurec_layer(collector
  SOURCES collector/checkpoint.cpp collector/collector.cpp collector/leftovers.cpp
          collector/recovery.cpp collector/resume.cpp collector/run_log.cpp collector/sink.cpp
          collector/trace_writer.cpp
  USES gpurec_ring gpurec_format)

gpurec_layer(model
  SOURCES model/builder.cpp model/names.cpp model/process_context.cpp model/process_replay.cpp
          model/run_replay.cpp model/sdk_replay.cpp model/tables.cpp model/words.cpp
  USES gpurec_format dependency::iberty)

gpurec_layer(source
  SOURCES source/read.cpp source/trace_source.cpp
  USES gpurec_collector gpurec_model)

gpurec_layer(analysis
  SOURCES analysis/health.cpp analysis/occupancy.cpp analysis/summary.cpp
  USES gpurec_model)

gpurec_layer(export
  SOURCES export/sqlite/query.cpp
  USES gpurec_model dependency::sqlite)

gpurec_layer(launch
  SOURCES launch/census.cpp launch/child.cpp launch/collect.cpp launch/diagnosis.cpp
          launch/installation.cpp launch/output.cpp launch/recording.cpp launch/signal_relay.cpp
  USES gpurec_collector)

add_executable(gpurec_cli
  cli/doctor.cpp cli/main.cpp cli/query.cpp cli/receipt.cpp cli/run.cpp cli/summary.cpp
  cli/summary_json.cpp cli/summary_text.cpp cli/terminal.cpp)
target_link_libraries(gpurec_cli PRIVATE gpurec_analysis gpurec_export gpurec_launch gpurec_source
                      CLI11::CLI11 nlohmann_json::nlohmann_json)
set_target_properties(gpurec_cli PROPERTIES OUTPUT_NAME gpurec)
install(TARGETS gpurec_cli RUNTIME DESTINATION bin)
