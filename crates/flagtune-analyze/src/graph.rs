//! A function's control-flow graph in single-assignment form, the same for every compiler.

use std::fmt;
use std::path::{Component, Path};
use std::sync::Arc;

use serde::Serialize;

/// An index into [`Function::blocks`].
pub type BlockId = usize;
/// An index into [`Function::values`].
pub type ValueId = usize;

/// One function.
#[derive(Clone, Debug, Default)]
pub struct Function {
    /// Its name for the linker.
    pub symbol: String,
    /// Its basic blocks, the entry first.
    pub blocks: Vec<Block>,
    /// Its parameters and results, and the addresses of the objects that it names.
    pub values: Vec<Value>,
}

impl Function {
    /// The source file of its last instruction that has one, which is seldom inlined code.
    pub fn file(&self) -> Option<&str> {
        let instructions = self.blocks.iter().flat_map(|block| &block.instructions);
        let located = instructions.filter(|instruction| instruction.location.is_some());
        let last = located.max_by_key(|it| matches!(it.operation, Operation::Return))?;
        Some(&last.location.as_ref()?.file)
    }

    /// The predecessors of each block.
    pub fn predecessors(&self) -> Vec<Vec<BlockId>> {
        let mut predecessors = vec![Vec::new(); self.blocks.len()];
        for (from, block) in self.blocks.iter().enumerate() {
            for edge in &block.edges {
                predecessors[edge.to].push(from);
            }
        }
        predecessors
    }
}

/// The function with this symbol, or else a clone of it or its copy from another build.
pub fn find<'a>(functions: &'a [Function], symbol: &str) -> Option<&'a Function> {
    let wanted = stem(symbol);
    let copies = functions.iter().filter(|function| stem(&function.symbol) == wanted);
    // A partly inlined function leaves a small wrapper beside the clone that does the work.
    copies.max_by_key(|function| (function.symbol == symbol, function.blocks.len()))
}

/// A symbol without a suffix such as `.constprop.0`, and without Rust's hash.
fn stem(symbol: &str) -> &str {
    let hash = symbol.rfind("17h").filter(|&at| {
        let digits = symbol.get(at + 3..at + 19);
        digits.is_some_and(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()))
    });
    &symbol[..hash.or_else(|| symbol.find('.')).unwrap_or(symbol.len())]
}

/// A place in the source.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Location {
    /// Absolute, or relative to the folder where the compiler ran.
    pub file: Arc<str>,
    /// From 1.
    pub line: u32,
    /// From 1, or 0 for the whole line.
    pub column: u32,
}

impl Location {
    /// Whether its file is `path`, as far as can be told when either is relative.
    pub fn is_in(&self, path: &str) -> bool {
        fn names(path: &str) -> impl Iterator<Item = Component<'_>> {
            Path::new(path).components().rev().take_while(|it| matches!(it, Component::Normal(_)))
        }
        let mut pairs = names(&self.file).zip(names(path)).peekable();
        pairs.peek().is_some() && pairs.all(|(ours, theirs)| ours == theirs)
    }
}

/// Whether a source file is a standard library's, whose lines a user cannot act on.
pub fn is_library(path: &str) -> bool {
    ["/rustc/", "/lib/rustlib/", "/include/c++/", "/usr/include/", "/lib/clang/"]
        .iter()
        .any(|library| path.contains(library))
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// A basic block.
#[derive(Clone, Debug, Default)]
pub struct Block {
    /// The values that depend on which block came before.
    pub phis: Vec<Phi>,
    /// Its code, without unconditional jumps and markers that generate none.
    pub instructions: Vec<Instruction>,
    /// One for each successor.
    pub edges: Vec<Edge>,
    /// Where the loop that this block repeats begins, if the compiler says.
    pub loop_start: Option<Location>,
}

/// A transfer of control.
#[derive(Clone, Copy, Debug)]
pub struct Edge {
    /// The successor.
    pub to: BlockId,
    /// When it is taken.
    pub kind: EdgeKind,
}

/// When an edge is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EdgeKind {
    /// When the block's condition holds.
    WhenTrue,
    /// By an exception or a computed `goto`.
    Abnormal,
    /// Otherwise.
    Plain,
}

/// A choice of value by predecessor.
#[derive(Clone, Debug)]
pub struct Phi {
    /// The value chosen.
    pub result: ValueId,
    /// What each predecessor supplies.
    pub incoming: Vec<(BlockId, Operand)>,
}

/// One statement of GIMPLE or instruction of LLVM IR.
#[derive(Clone, Debug)]
pub struct Instruction {
    /// The value that it defines.
    pub result: Option<ValueId>,
    /// What it does.
    pub operation: Operation,
    /// Its inputs, apart from those in addresses.
    pub operands: Vec<Operand>,
    /// From LLVM, the innermost inlined frame outside the standard library. GCC gives only the
    /// innermost.
    pub location: Option<Location>,
}

impl Instruction {
    /// The values that it reads, in addresses too.
    pub fn uses(&self) -> impl Iterator<Item = ValueId> {
        let sums = match &self.operation {
            Operation::Sum(sum) => [Some(sum), None],
            Operation::Memory(transfer) => [transfer.from.as_ref(), transfer.to.as_ref()],
            _ => [None, None],
        };
        let terms = sums.into_iter().flatten().flatten().map(|term| &term.operand);
        self.operands.iter().chain(terms).filter_map(|operand| operand.value())
    }
}

/// What an instruction does.
#[derive(Clone, Debug)]
pub enum Operation {
    /// Copies or converts its operand.
    Convert,
    /// Arithmetic on two operands, in the type of its result.
    Binary(Operator),
    /// Computes an address, or negates an integer.
    Sum(Vec<Term>),
    /// Multiplies two operands and adds a third.
    MultiplyAdd,
    /// Takes a square root.
    SquareRoot,
    /// Compares two operands.
    Compare(Relation),
    /// Any other function of its operands alone.
    Pure,
    /// Reads or writes memory.
    Memory(Transfer),
    /// Calls a function.
    Call(Callee),
    /// Branches on this relation between two operands or, with none, on one operand.
    Branch(Option<Relation>),
    /// Jumps to one of many blocks.
    Switch,
    /// Leaves the function.
    Return,
    /// Inline assembly, or syntax that is not known.
    Other,
}

/// A binary operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    ShiftLeft,
    Other,
}

/// How a first operand compares with a second.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Relation {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Other,
}

/// What a call reaches.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Callee {
    /// A function of the maths library, which leaves memory alone.
    Maths(String),
    /// Any other function, as the dump names it.
    Named(String),
    /// Whatever a pointer holds.
    Indirect,
}

/// A load, a store, or both.
#[derive(Clone, Debug)]
pub struct Transfer {
    /// The address read.
    pub from: Option<Vec<Term>>,
    /// The address written.
    pub to: Option<Vec<Term>>,
    /// What is moved. Its type gives the size.
    pub value: ValueId,
    /// Whether it is volatile or atomic.
    pub volatile: bool,
}

/// `operand * scale`, as part of a sum.
#[derive(Clone, Copy, Debug)]
pub struct Term {
    /// A base, an index or an offset.
    pub operand: Operand,
    /// In bytes. A value stands for a size that the dump leaves out.
    pub scale: Operand,
}

impl From<Operand> for Term {
    fn from(operand: Operand) -> Self {
        Self { operand, scale: Operand::Integer(1) }
    }
}

/// An input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    /// A value, which may stand for a constant that is not an integer.
    Value(ValueId),
    /// An integer constant.
    Integer(i64),
}

impl Operand {
    /// The value, unless it is an integer constant.
    pub fn value(self) -> Option<ValueId> {
        match self {
            Self::Value(value) => Some(value),
            Self::Integer(_) => None,
        }
    }
}

/// Something that instructions define or use.
#[derive(Clone, Debug, Default)]
pub struct Value {
    /// Its type.
    pub ty: Type,
    /// The source's name, for a parameter or the address of a variable.
    pub name: Option<String>,
    /// For the address of a local array, the array's size.
    pub stack_bytes: Option<u64>,
    /// For a constant address, its parts. They come earlier in [`Function::values`].
    pub constant: Option<Vec<Term>>,
}

/// As much of a type as counting needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Type {
    /// What it, or each of its lanes, holds.
    pub kind: Kind,
    /// Its whole size, if known.
    pub bytes: Option<u64>,
    /// The number of lanes, if it is a vector.
    pub lanes: Option<u64>,
}

impl Type {
    /// An address, on a 64-bit target.
    pub const POINTER: Self = Self::scalar(Kind::Pointer, 8);

    /// A type of known size that is not a vector.
    pub const fn scalar(kind: Kind, bytes: u64) -> Self {
        Self { kind, bytes: Some(bytes), lanes: None }
    }

    /// A vector of these.
    pub fn vector(self, lanes: u64) -> Self {
        let bytes = self.bytes.and_then(|bytes| bytes.checked_mul(lanes));
        Self { bytes, lanes: Some(lanes), ..self }
    }
}

/// What a type holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    /// An integer, a character or a truth value.
    Integer,
    /// A real or complex number.
    Float,
    /// An address.
    Pointer,
    /// An aggregate, or something unknown.
    #[default]
    Other,
}
