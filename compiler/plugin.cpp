// Lowers clang's own profile counters for NVPTX, where LLVM's lowering cannot be used: PTX has no
// sections, and no offsets from one variable to another. So all that a translation unit has goes
// into one variable, in the raw format of version 11, and a table gives the bounds of its parts.
// src/record/counters/layout.h is the reader's side.

#include <llvm/ADT/MapVector.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/Module.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Plugins/PassPlugin.h>
#include <llvm/ProfileData/Coverage/CoverageMappingReader.h>
#include <llvm/ProfileData/Coverage/CoverageMappingWriter.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MD5.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

namespace gpurec::compiler {
namespace {

using llvm::Constant;
using llvm::ConstantInt;
using llvm::GlobalVariable;
using llvm::Module;
using llvm::StringRef;
using llvm::Value;

constexpr const char* kTablePrefix = "__gpurec_counters_";

// void (uint64_t* partial, uint64_t* full). A translation unit may define it for itself.
constexpr const char* kCountFunction = "__gpurec_count";

constexpr unsigned kGlobalSpace = 1;
constexpr uint64_t kWord = sizeof(uint64_t);
constexpr uint64_t kRawVersion = 11;
constexpr uint64_t kRecordBytes = 72;
constexpr uint16_t kWarpLanes = 32;

struct Range {
  uint64_t start = 0;
  uint64_t stop = 0;
};

// The contents of the variable.
class Image {
 public:
  template <class... Numbers>
  void Put(Numbers... numbers) {
    (llvm::support::endian::write(out_, numbers, llvm::endianness::little), ...);
  }

  void PutBytes(StringRef bytes) { out_ << bytes; }
  void Skip(uint64_t count) { bytes_.append(count, '\0'); }
  void Align() { bytes_.resize(llvm::alignTo(size(), kWord)); }

  // Where `write` put its bytes.
  template <class Write>
  Range Part(Write write) {
    Align();
    const uint64_t start = size();
    write();
    return {start, size()};
  }

  uint64_t size() const { return bytes_.size(); }
  StringRef bytes() const { return bytes_; }

 private:
  std::string bytes_;
  llvm::raw_string_ostream out_{bytes_};
};

struct Counted {
  uint64_t hash = 0;
  uint64_t first = 0;
  uint32_t count = 0;
};

uint64_t NumberAt(const Constant* aggregate, unsigned index) {
  return llvm::cast<ConstantInt>(aggregate->getAggregateElement(index))->getZExtValue();
}

std::string BytesAt(const Constant* aggregate, unsigned index) {
  const Constant* array = aggregate->getAggregateElement(index);
  if (const auto* data = llvm::dyn_cast<llvm::ConstantDataArray>(array)) {
    return data->getRawDataValues().str();
  }
  std::string zeros(array->getType()->getArrayNumElements(), '\0');
  return zeros;
}

// The first of a unit's file names is the folder that the others are relative to. The driver gives
// it only to the host's compilation.
std::string WithFolder(const std::string& encoded) {
  std::vector<std::string> files;
  llvm::coverage::RawCoverageFilenamesReader reader(encoded, files);
  llvm::SmallString<256> folder;
  if (llvm::errorToBool(reader.read(llvm::coverage::CovMapVersion::CurrentVersion)) ||
      !files.front().empty() || llvm::sys::fs::current_path(folder)) {
    return encoded;
  }
  files.front() = folder.str();
  std::string rewritten;
  llvm::raw_string_ostream out(rewritten);
  llvm::coverage::CoverageFilenamesSectionWriter(files).write(out);
  return rewritten;
}

// The first active lane adds the number of active lanes: to `full` if that is all of them.
void DefineCount(llvm::Function& function) {
  llvm::LLVMContext& context = function.getContext();
  auto* entry = llvm::BasicBlock::Create(context, "", &function);
  auto* add = llvm::BasicBlock::Create(context, "add", &function);
  auto* done = llvm::BasicBlock::Create(context, "done", &function);

  llvm::IRBuilder<> code(entry);
  llvm::CallInst* active = code.CreateIntrinsic(llvm::Intrinsic::nvvm_activemask, {});
  // Lanes that came by different branches must not meet in one of these.
  active->addFnAttr(llvm::Attribute::NoMerge);
  Value* earlier = code.CreateIntrinsic(llvm::Intrinsic::nvvm_read_ptx_sreg_lanemask_lt, {});
  code.CreateCondBr(code.CreateIsNull(code.CreateAnd(active, earlier)), add, done);

  code.SetInsertPoint(add);
  Value* lanes = code.CreateUnaryIntrinsic(llvm::Intrinsic::ctpop, active);
  Value* whole = code.CreateICmpEQ(lanes, code.getInt32(kWarpLanes));
  Value* counter = code.CreateSelect(whole, function.getArg(1), function.getArg(0));
  code.CreateAtomicRMW(llvm::AtomicRMWInst::Add, counter, code.CreateZExt(lanes, code.getInt64Ty()),
                       llvm::Align(kWord), llvm::AtomicOrdering::Monotonic,
                       context.getOrInsertSyncScopeID("device"));
  code.CreateBr(done);

  code.SetInsertPoint(done);
  code.CreateRetVoid();
  function.setLinkage(llvm::GlobalValue::InternalLinkage);
  function.setConvergent();
  function.setDoesNotThrow();
  function.addFnAttr(llvm::Attribute::AlwaysInline);
}

// Rewrites one module. Ownership: borrows it.
class Lowering {
 public:
  explicit Lowering(Module& module) : module_(module), code_(module.getContext()) {}

  // False if the module has no counters.
  bool Run() {
    FindIncrements();
    FindCoverage();
    if (names_.empty()) return false;

    const auto counters = [this] { image_.Skip(counters_ * kWord); };
    partial_ = image_.Part(counters);
    full_ = image_.Part(counters);
    const Range data = image_.Part([this] { WriteRecords(); });
    const Range version = image_.Part([this] { image_.Put(kRawVersion); });
    const Range names = image_.Part([this] { WriteNames(); });
    const Range files = image_.Part([this] { WriteFiles(); });
    const Range regions = image_.Part([this] { WriteRegions(); });
    DefineVariables({names.start, names.stop, partial_.start, partial_.stop, data.start, data.stop,
                     full_.start, full_.stop, version.start, files.start, files.stop, regions.start,
                     regions.stop});
    ReplaceIncrements();
    RemoveOriginals();
    return true;
  }

 private:
  void FindIncrements() {
    std::vector<llvm::Instruction*> others;
    for (llvm::Function& function : module_) {
      for (llvm::Instruction& instruction : llvm::instructions(function)) {
        auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
        if (call == nullptr) continue;
        if (auto* increment = llvm::dyn_cast<llvm::InstrProfIncrementInst>(call)) {
          AddIncrement(increment);
        } else if (call->getCalledFunction()->getName().starts_with("llvm.instrprof.")) {
          others.push_back(call);
        }
      }
    }
    if (others.empty()) return;
    module_.getContext().emitError(
        "gpurec counts lines and branches only; build device code without MC/DC, value profiling "
        "and single-byte coverage");
    for (llvm::Instruction* other : others) other->eraseFromParent();
  }

  void AddIncrement(llvm::InstrProfIncrementInst* increment) {
    increments_.push_back(increment);
    const Counted counted{
        .hash = increment->getHash()->getZExtValue(),
        .first = counters_,
        .count = static_cast<uint32_t>(increment->getNumCounters()->getZExtValue())};
    if (!functions_.insert({increment->getName(), counted}).second) return;
    counters_ += counted.count;
    names_.push_back(increment->getName());
  }

  void FindCoverage() {
    for (GlobalVariable& variable : module_.globals()) {
      if (variable.getSection() == "__llvm_covmap") files_ = &variable;
      if (variable.getSection() == "__llvm_covfun") regions_.push_back(&variable);
    }
    // Functions that were not emitted, since nothing calls them.
    unused_ = module_.getNamedGlobal(llvm::getCoverageUnusedNamesVarName());
    if (unused_ == nullptr) return;
    for (Value* operand : unused_->getInitializer()->operand_values()) {
      auto* name = llvm::cast<GlobalVariable>(operand->stripPointerCasts());
      if (!functions_.contains(name)) names_.push_back(name);
    }
  }

  void WriteRecords() {
    for (const auto& [name, function] : functions_) {
      const uint64_t record = image_.size();
      const uint64_t offset = function.first * kWord;
      image_.Put(llvm::MD5Hash(llvm::getPGOFuncNameVarInitializer(name)), function.hash,
                 partial_.start + offset - record, full_.start + offset - record);
      image_.Skip(3 * kWord);  // No bitmap, function address or values,
      image_.Put(function.count);
      image_.Skip(3 * sizeof(uint16_t));  // and no value sites.
      image_.Put(kWarpLanes);
      image_.Skip(record + kRecordBytes - image_.size());
    }
  }

  void WriteNames() {
    std::string bytes;
    llvm::cantFail(llvm::collectPGOFuncNameStrings(names_, bytes));
    image_.PutBytes(bytes);
  }

  void WriteFiles() {
    if (files_ == nullptr) return;
    const Constant* header = files_->getInitializer()->getAggregateElement(0U);
    const std::string encoded = WithFolder(BytesAt(files_->getInitializer(), 1));
    files_hash_ = llvm::MD5Hash(encoded);
    image_.Put(uint32_t{0}, static_cast<uint32_t>(encoded.size()), uint32_t{0},
               static_cast<uint32_t>(NumberAt(header, 3)));
    image_.PutBytes(encoded);
    image_.Align();
  }

  void WriteRegions() {
    for (const GlobalVariable* variable : regions_) {
      const Constant* record = variable->getInitializer();
      const std::string mapping = BytesAt(record, 4);
      image_.Put(NumberAt(record, 0), static_cast<uint32_t>(mapping.size()), NumberAt(record, 2),
                 files_hash_);
      image_.PutBytes(mapping);
      image_.Align();
    }
  }

  // Units may be linked into one module, so each has its own names. Two that agree on the source's
  // name and on every function share their counters.
  void DefineVariables(llvm::ArrayRef<uint64_t> offsets) {
    const std::string unit =
        llvm::utohexstr(llvm::MD5Hash(module_.getSourceFileName() + image_.bytes().str()));
    storage_ = Define("__gpurec_storage_" + unit,
                      llvm::ConstantDataArray::getString(module_.getContext(), image_.bytes(),
                                                         /*AddNull=*/true));
    std::vector<Constant*> pointers;
    for (const uint64_t offset : offsets) pointers.push_back(PointerTo(offset));
    auto* type = llvm::ArrayType::get(code_.getPtrTy(), pointers.size());
    GlobalVariable* table = Define(kTablePrefix + unit, llvm::ConstantArray::get(type, pointers));
    llvm::appendToUsed(module_, {table});
  }

  GlobalVariable* Define(const std::string& name, Constant* value) {
    auto* variable = new GlobalVariable(module_, value->getType(), /*isConstant=*/false,
                                        llvm::GlobalValue::WeakAnyLinkage, value, name, nullptr,
                                        llvm::GlobalValue::NotThreadLocal, kGlobalSpace,
                                        /*isExternallyInitialized=*/true);
    variable->setAlignment(llvm::Align(kWord));
    return variable;
  }

  Constant* PointerTo(uint64_t offset) {
    Constant* generic = llvm::ConstantExpr::getAddrSpaceCast(storage_, code_.getPtrTy());
    return llvm::ConstantExpr::getInBoundsGetElementPtr(code_.getInt8Ty(), generic,
                                                        code_.getInt64(offset));
  }

  void ReplaceIncrements() {
    if (increments_.empty()) return;
    llvm::FunctionCallee count = module_.getOrInsertFunction(kCountFunction, code_.getVoidTy(),
                                                             code_.getPtrTy(), code_.getPtrTy());
    auto* function = llvm::cast<llvm::Function>(count.getCallee());
    if (function->isDeclaration()) {
      // Or it could not be inlined, and activemask could not be selected.
      const llvm::Function* caller = increments_.front()->getFunction();
      for (const char* name : {"target-cpu", "target-features"}) {
        if (caller->hasFnAttribute(name)) function->addFnAttr(caller->getFnAttribute(name));
      }
      DefineCount(*function);
    }
    for (llvm::InstrProfIncrementInst* increment : increments_) {
      const uint64_t offset =
          (functions_[increment->getName()].first + increment->getIndex()->getZExtValue()) * kWord;
      code_.SetInsertPoint(increment);
      // Clang counts `a ? 1 : 2` with no branch, by a step of 0 or 1.
      if (llvm::isa<llvm::InstrProfIncrementInstStep>(increment)) {
        code_.SetInsertPoint(llvm::SplitBlockAndInsertIfThen(
            code_.CreateIsNotNull(increment->getStep()), increment->getIterator(), false));
      }
      code_.CreateCall(count,
                       {PointerTo(partial_.start + offset), PointerTo(full_.start + offset)});
      increment->eraseFromParent();
    }
  }

  // With none of these left, LLVM's own lowering finds nothing to do.
  void RemoveOriginals() {
    llvm::SmallPtrSet<Constant*, 32> coverage(regions_.begin(), regions_.end());
    if (files_ != nullptr) coverage.insert(files_);
    llvm::removeFromUsedLists(module_, [&](Constant* used) { return coverage.contains(used); });
    if (unused_ != nullptr) unused_->eraseFromParent();
    for (GlobalVariable& variable : llvm::make_early_inc_range(module_.globals())) {
      if (!coverage.contains(&variable) &&
          !variable.getName().starts_with(llvm::getInstrProfNameVarPrefix())) {
        continue;
      }
      variable.removeDeadConstantUsers();
      if (variable.use_empty()) variable.eraseFromParent();
    }
    // Or it would still ask for its runtime, which the device does not have.
    const StringRef runtime = llvm::getInstrProfRuntimeHookVarName();
    if (module_.getNamedGlobal(runtime) == nullptr) Define(runtime.str(), code_.getInt32(0));
  }

  Module& module_;
  llvm::IRBuilder<> code_;
  std::vector<llvm::InstrProfIncrementInst*> increments_;
  llvm::MapVector<GlobalVariable*, Counted> functions_;  // By the variable that holds the name.
  std::vector<GlobalVariable*> names_;
  uint64_t counters_ = 0;
  GlobalVariable* unused_ = nullptr;
  GlobalVariable* files_ = nullptr;
  std::vector<GlobalVariable*> regions_;
  uint64_t files_hash_ = 0;
  Image image_;
  Range partial_;
  Range full_;
  GlobalVariable* storage_ = nullptr;
};

// On the host's side of a unit that has counters, leaves an ELF note that leads to its device code.
// src/record/sources/cuda/counters/shadows.cpp reads it. False if the module is no such thing.
bool AddShadow(Module& module) {
  const auto fatbin = llvm::find_if(module.globals(), [](const GlobalVariable& variable) {
    return variable.getSection() == ".nv_fatbin" && variable.hasInitializer() &&
           llvm::isa<llvm::ConstantDataArray>(variable.getInitializer());
  });
  if (fatbin == module.global_end() || !module.getTargetTriple().isOSBinFormatELF()) return false;
  const StringRef image =
      llvm::cast<llvm::ConstantDataArray>(fatbin->getInitializer())->getRawDataValues();
  const StringRef digits = image.split(kTablePrefix).second.take_while(llvm::isHexDigit);
  if (digits.empty()) return false;

  llvm::LLVMContext& context = module.getContext();
  const auto text = [&](std::string bytes) {
    bytes.resize(llvm::alignTo(bytes.size() + 1, sizeof(uint32_t)));
    return llvm::ConstantDataArray::getString(context, bytes, /*AddNull=*/false);
  };
  const StringRef owner = "gpurec";
  constexpr uint32_t kShadowType = 1;
  constexpr uint64_t kContentsAt = 20;
  Constant* name = text((kTablePrefix + digits).str());
  llvm::IRBuilder<> code(context);
  std::vector<Constant*> fields{
      code.getInt32(static_cast<uint32_t>(owner.size() + 1)),
      code.getInt32(static_cast<uint32_t>(kWord + name->getType()->getArrayNumElements())),
      code.getInt32(kShadowType),
      text(owner.str()),
      code.getInt64(0),
      name};
  auto* type = llvm::ConstantStruct::getTypeForElements(context, fields, /*Packed=*/true);
  auto* note = new GlobalVariable(module, type, /*isConstant=*/true,
                                  llvm::GlobalValue::PrivateLinkage, nullptr, "gpurec.shadow");
  const auto address = [&](Constant* pointer) {
    return llvm::ConstantExpr::getPtrToInt(pointer, code.getInt64Ty());
  };
  Constant* contents = llvm::ConstantExpr::getInBoundsGetElementPtr(code.getInt8Ty(), note,
                                                                    code.getInt64(kContentsAt));
  fields[4] = llvm::ConstantExpr::getSub(address(&*fatbin), address(contents));
  note->setInitializer(llvm::ConstantStruct::get(type, fields));
  note->setSection(".note.gpurec");
  note->setAlignment(llvm::Align(sizeof(uint32_t)));
  llvm::appendToUsed(module, {note});
  return true;
}

struct LowerCounters : llvm::PassInfoMixin<LowerCounters> {
  static llvm::PreservedAnalyses run(Module& module, llvm::ModuleAnalysisManager& /*analyses*/) {
    const bool changed =
        module.getTargetTriple().isNVPTX() ? Lowering(module).Run() : AddShadow(module);
    return changed ? llvm::PreservedAnalyses::none() : llvm::PreservedAnalyses::all();
  }

  static bool isRequired() { return true; }
};

// Clang adds its own lowering at the same point, after those of plugins.
void Register(llvm::PassBuilder& builder) {
  builder.registerPipelineStartEPCallback(
      [](llvm::ModulePassManager& passes, llvm::OptimizationLevel /*level*/) {
        passes.addPass(LowerCounters());
      });
}

}  // namespace
}  // namespace gpurec::compiler

extern "C" [[gnu::visibility("default")]] llvm::PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {.APIVersion = LLVM_PLUGIN_API_VERSION,
          .PluginName = "gpurec",
          .PluginVersion = "1",
          .RegisterPassBuilderCallbacks = gpurec::compiler::Register};
}
