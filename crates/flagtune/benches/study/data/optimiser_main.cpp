// Runs some of LLVM's passes over each file of IR, and prints what is left.
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IRReader/IRReader.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Transforms/InstCombine/InstCombine.h>
#include <llvm/Transforms/Scalar.h>
#include <llvm/Transforms/Scalar/GVN.h>

int main(int count, char **files) {
    using namespace llvm;
    for (int index = 1; index < count; index++) {
        LLVMContext context;
        SMDiagnostic fault;
        auto module = parseIRFile(files[index], fault, context);
        if (!module) return 1;
        legacy::PassManager passes;
        for (int round = 0; round < 2; round++) {
            passes.add(createSROAPass());
            passes.add(createEarlyCSEPass());
            passes.add(createInstructionCombiningPass());
            passes.add(createCFGSimplificationPass());
            passes.add(createReassociatePass());
            passes.add(createLICMPass());
            passes.add(createGVNPass());
        }
        passes.run(*module);
        outs() << *module;
    }
}
