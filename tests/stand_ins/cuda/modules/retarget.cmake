# cmake -DFILE=x.ll -P retarget.cmake turns the IR of NVPTX code into that of code for the stand-in.

file(READ ${FILE} ir)
string(REGEX REPLACE "\ntarget [^\n]*" "" ir "${ir}")
string(REGEX REPLACE "\"target-(cpu|features)\"=\"[^\"]*\"" "" ir "${ir}")
string(REPLACE " ptx_kernel " " " ir "${ir}")
string(REPLACE "@llvm.nvvm.activemask" "@nvvm_activemask" ir "${ir}")
string(REGEX REPLACE "@llvm.nvvm.read.ptx.sreg.([a-z]+).([a-z]+)" "@nvvm_\\1_\\2" ir "${ir}")
file(WRITE ${FILE} "${ir}")
