# Writes what the driver shows in sysfs to the folder `topology`: one CPU, and two GPUs on its PCIe.
function(kfd_properties path)
  list(JOIN ARGN "\n" text)
  string(REPLACE "=" " " text "${text}")
  file(CONFIGURE OUTPUT topology/${path} CONTENT "${text}\n")
endfunction()

kfd_properties(generation_id 1)
kfd_properties(system_properties platform_oem=0 platform_id=0 platform_rev=0)
kfd_properties(nodes/0/gpu_id 0)
kfd_properties(nodes/0/properties cpu_cores_count=2 mem_banks_count=1 io_links_count=2)
kfd_properties(nodes/0/mem_banks/0/properties heap_type=0 size_in_bytes=34359738368)

foreach(link 0 1)
  math(EXPR node "${link} + 1")
  kfd_properties(nodes/${node}/gpu_id 100${node})
  # The capabilities are those of an MI210, with doorbells for AQL and shared virtual memory.
  kfd_properties(nodes/${node}/properties
    simd_count=32 mem_banks_count=1 io_links_count=1 max_waves_per_simd=8 lds_size_in_kb=64
    wave_front_size=64 array_count=2 simd_arrays_per_engine=1 cu_per_simd_array=4 simd_per_cu=4
    max_slots_scratch_cu=32 gfx_target_version=90010 vendor_id=4098 device_id=29711
    location_id=${node}024 drm_render_minor=13${node} num_sdma_engines=2 num_cp_queues=24 num_gws=64
    num_sdma_queues_per_engine=8 max_engine_clk_fcompute=1700 fw_version=78 capability=746037888
    debug_prop=470 sdma_fw_version=8 unique_id=4660${node})
  kfd_properties(nodes/${node}/mem_banks/0/properties heap_type=1 size_in_bytes=17179869184
                 width=4096 mem_clk_max=1600)
  kfd_properties(nodes/0/io_links/${link}/properties type=2 node_from=0 node_to=${node} weight=20
                 flags=1)
  kfd_properties(nodes/${node}/io_links/0/properties type=2 node_from=${node} node_to=0 weight=20
                 flags=1)
endforeach()
