-- Two processes, 7 and 8, that each call their own GPU 0 and count their launches from 1.
CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value);
INSERT INTO StringIds VALUES (1, 'gemm'), (2, 'cudaLaunchKernel_v7000'), (3, 'cudaMemcpy_v3020'), (4, 'reduce'), (5, 'worker');
CREATE TABLE TARGET_INFO_GPU (id, cuDevice, name, uuid, totalMemory, smCount);
INSERT INTO TARGET_INFO_GPU VALUES (0, 1, 'Second', 'b', 8000, 4), (1, 0, 'First', 'a', 8000, 4);
CREATE TABLE TARGET_INFO_CUDA_DEVICE (gpuId, cudaId, pid);
INSERT INTO TARGET_INFO_CUDA_DEVICE VALUES (1, 0, 7), (0, 0, 8);
CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, globalTid, correlationId, nameId, returnValue);
INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (100, 150, 117440519, 1, 2, 0), (110, 160, 134217736, 1, 2, 0), (400, 600, 117440519, 2, 3, 0);
CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end, deviceId, streamId, correlationId, globalPid, demangledName, gridX, blockX, graphNodeId);
INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (200, 300, 0, 7, 1, 117440512, 1, 8, 32, NULL), (210, 330, 0, 7, 1, 134217728, 1, 8, 32, 8589934597);
CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY (start, end, deviceId, streamId, correlationId, globalPid, bytes, copyKind, srcKind, dstKind);
INSERT INTO CUPTI_ACTIVITY_KIND_MEMCPY VALUES (450, 550, 0, 7, 2, 117440512, 64, 2, 2, 1);
CREATE TABLE CUDA_GPU_MEMORY_USAGE_EVENTS (start, globalPid, deviceId, address, bytes, memKind, memoryOperationType);
INSERT INTO CUDA_GPU_MEMORY_USAGE_EVENTS VALUES (60, 117440512, 0, 4096, 512, 2, 0), (700, 117440512, 0, 4096, 512, 2, 1);
CREATE TABLE NVTX_EVENTS (start, end, eventType, text, textId, globalTid, domainId);
INSERT INTO NVTX_EVENTS VALUES (10, NULL, 75, 'NCCL', NULL, 134217736, 1), (105, 170, 59, NULL, 4, 134217736, 1),
  (90, 180, 59, 'aten::mm, seq = 3, op_id = 9, sizes = [[2, 3], [3, 4]], input_op_ids = [(1,0)]', NULL, 117440519, 0),
  (95, 900, 60, 'request', NULL, 117440519, 0), (650, NULL, 34, 'done', NULL, 117440519, 0);
CREATE TABLE MPI_RANKS (globalTid, rank);
INSERT INTO MPI_RANKS VALUES (117440519, 0), (134217736, 1);
CREATE TABLE ThreadNames (nameId, globalTid);
INSERT INTO ThreadNames VALUES (5, 134217736);
