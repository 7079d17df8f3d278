CREATE TABLE rocpd_string_ab (id INTEGER PRIMARY KEY, string);
INSERT INTO rocpd_string_ab VALUES (1, 'HIP_RUNTIME_API_EXT'), (2, 'MARKER_CORE_RANGE_API'), (3, 'hipLaunchKernel'),
  (4, 'hipMemcpy'), (5, 'roctxThreadRangeA'), (6, 'MEMORY_COPY_DEVICE_TO_HOST');
CREATE TABLE rocpd_info_node_ab (hostname);
INSERT INTO rocpd_info_node_ab VALUES ('node');
CREATE TABLE rocpd_info_process_ab (id INTEGER PRIMARY KEY, pid, command);
INSERT INTO rocpd_info_process_ab VALUES (1, 70, './app -n');
CREATE TABLE rocpd_info_thread_ab (id INTEGER PRIMARY KEY, tid);
INSERT INTO rocpd_info_thread_ab VALUES (5, 70);
CREATE TABLE rocpd_info_agent_ab (id INTEGER PRIMARY KEY, type_index, name, product_name, extdata);
INSERT INTO rocpd_info_agent_ab VALUES (0, 0, 'cpu', '', '{}'), (1, 0, 'gfx942', 'Test GPU', '{"cu_count": 304}');
CREATE TABLE rocpd_info_kernel_symbol_ab (id INTEGER PRIMARY KEY, kernel_name, display_name, arch_vgpr_count);
INSERT INTO rocpd_info_kernel_symbol_ab VALUES (16, '_Z3addPf.kd', 'add(float*)', 8);
CREATE TABLE rocpd_event_ab (id INTEGER PRIMARY KEY, category_id, stack_id, extdata);
INSERT INTO rocpd_event_ab VALUES (1, 2, 1, '{"message": "solve"}'), (2, 1, 2, '{}'), (3, 1, 3, '{}'),
  (4, 2, 4, '{"message": "done"}'), (5, NULL, 2, '{}'), (6, NULL, 3, '{}');
CREATE TABLE rocpd_region_ab (pid, tid, start, end, name_id, event_id);
INSERT INTO rocpd_region_ab VALUES (1, 5, 8819330200000101, 8819330200000801, 5, 1),
  (1, 5, 8819330200000201, 8819330200000251, 3, 2), (1, 5, 8819330200000501, 8819330200000701, 4, 3);
CREATE TABLE rocpd_track_ab (id INTEGER PRIMARY KEY, pid, tid);
INSERT INTO rocpd_track_ab VALUES (1, 1, 5);
CREATE TABLE rocpd_sample_ab (track_id, timestamp, event_id);
INSERT INTO rocpd_sample_ab VALUES (1, 8819330200000901, 4);
CREATE TABLE rocpd_kernel_dispatch_ab (pid, tid, agent_id, kernel_id, stream_id, start, end, private_segment_size,
  group_segment_size, workgroup_size_x, workgroup_size_y, workgroup_size_z, grid_size_x, grid_size_y, grid_size_z, event_id);
INSERT INTO rocpd_kernel_dispatch_ab VALUES (1, 5, 1, 16, 3, 8819330200000301, 8819330200000402, 16, 256, 64, 1, 1, 1030, 2, 1, 5);
CREATE TABLE rocpd_memory_copy_ab (pid, tid, start, end, name_id, dst_agent_id, src_agent_id, size, stream_id, event_id);
INSERT INTO rocpd_memory_copy_ab VALUES (1, 5, 8819330200000551, 8819330200000654, 6, 0, 1, 4096, 3, 6);
CREATE TABLE rocpd_memory_allocate_ab (pid, tid, agent_id, type, level, start, end, size, queue_id, extdata);
INSERT INTO rocpd_memory_allocate_ab VALUES (1, 5, 1, 'ALLOC', 'SCRATCH', 8819330200000261, 8819330200000291, 2048, 1, '{"flags": "1"}'),
  (1, 5, NULL, 'FREE', 'SCRATCH', 8819330200000411, 8819330200000421, 0, 1, '{"flags": "1"}');
