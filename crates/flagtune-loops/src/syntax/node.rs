//! A node of Clang's JSON syntax tree.

use serde::{Deserialize, Deserializer};

use super::Type;

/// The address that a node had inside Clang.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Id(u64);

impl Id {
    pub(super) fn parse(text: &str) -> Option<Self> {
        u64::from_str_radix(text.strip_prefix("0x")?, 16).ok().map(Self)
    }
}

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(Deserialize::deserialize(deserializer)?)
            .ok_or_else(|| serde::de::Error::custom("an id is not hexadecimal"))
    }
}

/// Where a token is written. For one that a macro made, that is where the macro is used.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(from = "RawLocation")]
pub(crate) struct Location {
    /// An index into the unit's files; `None` for what the compiler made up.
    pub file: Option<u32>,
    pub offset: usize,
    pub is_from_macro: bool,
    /// Where it is written, if that is in an argument of the macro.
    pub argument: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RawLocation {
    file_index: Option<u32>,
    offset: usize,
    expansion_loc: Option<Location>,
    spelling_loc: Option<Location>,
}

impl From<RawLocation> for Location {
    fn from(raw: RawLocation) -> Self {
        let Some(location) = raw.expansion_loc else {
            return Self { file: raw.file_index, offset: raw.offset, ..Self::default() };
        };
        // A macro's own text comes before its use.
        let is_argument = |it: &Self| it.file == location.file && it.offset > location.offset;
        let argument =
            raw.spelling_loc.filter(is_argument).and_then(|it| it.offset.try_into().ok());
        Self { is_from_macro: true, argument, ..location }
    }
}

/// A node's first and last tokens.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Ends {
    pub begin: Location,
    pub end: Location,
}

/// What Clang has worked out about a class.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Traits {
    pub is_lambda: bool,
    pub is_polymorphic: bool,
    pub is_trivially_copyable: bool,
}

/// A base class, of a class or on the way of a cast.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Base {
    pub name: Box<str>,
    pub is_virtual: bool,
}

/// The keys that the proofs read. A part that a statement lacks is a node with no kind.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Node {
    pub id: Id,
    pub kind: Box<str>,
    pub name: Box<str>,
    pub mangled_name: Box<str>,
    pub loc: Location,
    pub range: Ends,
    #[serde(rename = "type")]
    pub ty: Type,
    #[serde(alias = "ctorType")]
    pub arg_type: Option<Box<Type>>,
    pub value_category: Box<str>,
    /// Of an operator or a cast.
    #[serde(rename = "opcode", alias = "castKind")]
    pub operation: Box<str>,
    /// `static` or `extern` for a variable, `union` or its like for a record.
    #[serde(rename = "storageClass", alias = "tagUsed")]
    pub keyword: Box<str>,
    /// `public` or its like, for the label in a class.
    pub access: Box<str>,
    pub value: serde_json::Value,
    pub referenced_decl: Option<Box<Node>>,
    pub referenced_member_decl: Id,
    pub previous_decl: Option<Id>,
    pub parent_decl_context_id: Option<Id>,
    pub definition_data: Traits,
    #[serde(alias = "path")]
    pub bases: Box<[Base]>,
    pub is_arrow: bool,
    pub is_bitfield: bool,
    #[serde(alias = "implicit")]
    pub is_implicit: bool,
    #[serde(rename = "virtual")]
    pub is_virtual: bool,
    pub has_else: bool,
    /// Empty unless a variable is thread-local.
    pub tls: Box<str>,
    #[serde(alias = "array_filler")]
    pub inner: Box<[Node]>,
}

impl Node {
    pub fn is(&self, kind: &str) -> bool {
        *self.kind == *kind
    }

    pub fn is_function(&self) -> bool {
        matches!(
            &*self.kind,
            "FunctionDecl" | "CXXMethodDecl" | "CXXConstructorDecl" | "CXXConversionDecl"
        )
    }

    pub fn is_loop(&self) -> bool {
        matches!(&*self.kind, "ForStmt" | "CXXForRangeStmt" | "WhileStmt" | "DoStmt")
    }

    pub fn is_expression(&self) -> bool {
        !self.value_category.is_empty()
    }

    /// Whether the expression names an object, and is not just a value.
    pub fn is_object(&self) -> bool {
        matches!(&*self.value_category, "lvalue" | "xvalue")
    }

    /// This node and all below it, parents first.
    pub fn descendants(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            pending.pop().inspect(|node| pending.extend(node.inner.iter().rev()))
        })
    }

    pub fn contains(&self, kind: &str) -> bool {
        self.descendants().any(|node| node.is(kind))
    }

    /// The first child of this kind.
    pub fn child(&self, kind: &str) -> Option<&Self> {
        self.inner.iter().find(|child| child.is(kind))
    }

    pub fn body(&self) -> Option<&Self> {
        self.child("CompoundStmt")
    }

    /// The statements of a compound statement, or else the statement itself.
    pub fn statements(&self) -> &[Self] {
        if self.is("CompoundStmt") { &self.inner } else { std::slice::from_ref(self) }
    }

    pub fn parameters(&self) -> impl Iterator<Item = &Self> {
        self.inner.iter().filter(|child| child.is("ParmVarDecl"))
    }

    pub fn initialiser(&self) -> Option<&Self> {
        self.inner.iter().find(|child| child.is_expression())
    }

    /// The expression without its parentheses and unwritten conversions.
    pub fn bare(&self) -> &Self {
        match (&*self.kind, &*self.inner) {
            ("ParenExpr" | "ImplicitCastExpr" | "ExprWithCleanups", [inner]) => inner.bare(),
            _ => self,
        }
    }

    /// The declaration that the bare expression names.
    pub fn named(&self) -> Option<&Self> {
        self.bare().referenced_decl.as_deref()
    }

    pub fn names(&self, variable: Id) -> bool {
        self.named().is_some_and(|named| named.id == variable)
    }

    /// What an assignment, an increment or a decrement changes.
    pub fn assigned(&self) -> Option<&Self> {
        let assigns =
            self.is("CompoundAssignOperator") || matches!(&*self.operation, "=" | "++" | "--");
        self.inner.first().filter(|_| assigns)
    }

    /// A quotient counts, as a compiler may multiply by the reciprocal.
    pub fn is_floating_product(&self) -> bool {
        let multiplies = matches!(&*self.operation, "*" | "/" | "*=" | "/=");
        let is_whole = |it: &Self| it.ty.integer().is_some();
        multiplies && matches!(&*self.inner, [left, right] if !is_whole(left) || !is_whole(right))
    }

    pub fn is_floating_arithmetic(&self) -> bool {
        let adds = matches!(&*self.operation, "+" | "-" | "+=" | "-=");
        let is_floating = |it: &Self| it.ty.integer().is_none() && !it.ty.is_pointer();
        self.is_floating_product() || adds && self.inner.iter().any(is_floating)
    }

    pub fn integer(&self) -> Option<i128> {
        self.value.as_str().filter(|_| self.is("IntegerLiteral"))?.parse().ok()
    }

    /// Whether a `goto` or a `switch` outside the statement can jump into it.
    pub fn can_be_entered(&self) -> bool {
        fn has_case(node: &Node) -> bool {
            matches!(&*node.kind, "CaseStmt" | "DefaultStmt")
                || !node.is("SwitchStmt") && node.inner.iter().any(has_case)
        }
        has_case(self) || self.contains("LabelStmt")
    }

    /// The variable and the value, if this is `variable = value`.
    pub fn setting(&self) -> Option<(&Self, &Self)> {
        match (&*self.operation, &*self.inner) {
            ("=", [target, value]) => Some((target.named()?, value)),
            _ => None,
        }
    }

    /// The expressions that commas join, in order; or else the node itself.
    pub fn comma_parts(&self) -> Vec<&Self> {
        match (&*self.operation, &*self.inner) {
            (",", [left, right]) => [left.comma_parts(), vec![right]].concat(),
            _ => vec![self],
        }
    }

    /// The assignment in a `for` loop's start to a variable that its condition tests.
    pub fn counter_setting(&self) -> Option<&Self> {
        let ("ForStmt", [start, _, condition, ..]) = (&*self.kind, &*self.inner) else {
            return None;
        };
        let is_tested = |part: &&Self| {
            part.setting()
                .is_some_and(|(own, _)| condition.descendants().any(|it| it.names(own.id)))
        };
        start.setting().map(|_| start).or_else(|| start.comma_parts().into_iter().find(is_tested))
    }

    /// The parts of a `for` loop's start: the one for its counter, and the other assignments that
    /// commas join to it, as in `for (sum = 0, i = 0; ...)`. Those could as well come before the loop.
    pub fn start(&self) -> Option<(&Self, Vec<&Self>)> {
        let start = self.inner.first().filter(|_| self.is("ForStmt"))?;
        let (own, mut parts) = (self.counter_setting(), start.comma_parts());
        parts.retain(|part| own.is_none_or(|own| own.id != part.id));
        let is_variable = |it: &Self| !it.ty.is_reference();
        let is_simple = |part: &&Self| {
            let is_constant = |value: &Self| value.bare().kind.ends_with("Literal");
            part.setting().is_some_and(|(target, value)| is_variable(target) && is_constant(value))
        };
        // A call, a pointer or a reference could lead to one of the others.
        let is_direct = |it: &Self| match &*it.kind {
            "DeclRefExpr" => it.named().is_some_and(is_variable),
            "UnaryOperator" => &*it.operation == "-",
            kind => {
                kind.ends_with("Literal")
                    || kind.ends_with("CastExpr")
                    || matches!(kind, "BinaryOperator" | "ParenExpr")
            }
        };
        let is_used_by = |user: &Self, part: &Self| {
            part.setting().is_some_and(|it| user.descendants().any(|use_| use_.names(it.0.id)))
        };
        let own = own.filter(|own| {
            parts
                .iter()
                .all(|it| is_simple(it) && !is_used_by(own, it) && own.descendants().all(is_direct))
        });
        Some(own.map_or((start, Vec::new()), |own| (own, parts)))
    }

    /// Whether a jump of this kind leaves the statement, or its loop if it is a loop's body.
    pub fn is_left_by(&self, jump: &str) -> bool {
        let catches = self.is_loop() || jump == "BreakStmt" && self.is("SwitchStmt");
        self.is(jump) || !catches && self.inner.iter().any(|child| child.is_left_by(jump))
    }
}
