//! Whether a call can be replaced with the text of its function.

use crate::names::{self, Names};
use crate::refusal::Proved;
use crate::region::must_be_movable;
use crate::syntax::{Function, Index, Node, Span};

/// Attributes that do not change what a function computes.
const HARMLESS: [&str; 6] =
    ["NoInlineAttr", "AlwaysInlineAttr", "UnusedAttr", "UsedAttr", "HotAttr", "VisibilityAttr"];

pub(crate) struct Inlining<'u> {
    pub function: &'u Node,
    pub body: &'u Node,
    parameters: Vec<Parameter<'u>>,
}

struct Parameter<'u> {
    node: &'u Node,
    /// `None` if the argument is a variable of the same name, which the body can use as it is.
    declaration: Option<String>,
    /// The names in the argument.
    free: Names,
}

impl<'u> Inlining<'u> {
    /// The function that the statement calls, if it only does that, and on no other object.
    pub fn callee(index: &Index<'u>, statement: &'u Node) -> Option<&'u Node> {
        let call = statement.bare();
        let callee = call.inner.first().filter(|_| call.ty.plain() == "void")?.bare();
        match &*call.kind {
            "CallExpr" => index.definition(callee.named()?.id),
            "CXXMemberCallExpr" if callee.inner.first()?.bare().is("CXXThisExpr") => {
                index.definition(callee.referenced_member_decl)
            }
            _ => None,
        }
    }

    /// `hosts` are the functions whose variables are in scope at the call, the outermost first.
    pub fn new(index: &Index<'u>, statement: &'u Node, hosts: &[&'u Node]) -> Proved<Self> {
        let (call, source) = (statement.bare(), index.source);
        let cannot = |why: &str| format!("{} cannot be inlined: {why}", index.quote(call));
        let found = Self::callee(index, statement).and_then(|it| Some((it, it.body()?)));
        let (function, body) = found.ok_or_else(|| cannot("it is no plain call"))?;
        if let Some(why) = obstacle(index, call, function, hosts) {
            return Err(cannot(why));
        }
        must_be_movable(source, source.span(body))?;

        let own: Names = function.parameters().map(|it| it.name.to_string()).collect();
        let free = &names::free(index, body) - &own;
        hosts.iter().try_for_each(|host| names::keep_meanings(&free, &names::declared(host)))?;
        let parameters = function.parameters().enumerate().map(|(position, parameter)| {
            Parameter::new(index, body, parameter, call, position + 1)
                .ok_or_else(|| cannot(&format!("`{}` is changed or hard to pass", parameter.name)))
        });
        let inlining = Self { function, body, parameters: parameters.collect::<Proved<_>>()? };
        let copied = inlining.parameters.iter().filter(|it| it.declaration.is_some());
        for parameter in copied {
            names::keep_meanings(&parameter.free, &inlining.declared())?;
        }
        Ok(inlining)
    }

    /// Whether the body names the caller's variable in place of its parameter.
    pub fn shares(&self, name: &str) -> bool {
        self.parameters.iter().any(|it| it.declaration.is_none() && *it.node.name == *name)
    }

    fn copied(&self) -> impl Iterator<Item = &Parameter<'u>> {
        self.parameters.iter().filter(|parameter| parameter.declaration.is_some())
    }

    /// The parameters that become variables.
    pub fn declared(&self) -> Names {
        self.copied().map(|parameter| parameter.node.name.to_string()).collect()
    }

    /// The names in their arguments.
    pub fn free(&self) -> Names {
        self.copied().flat_map(|parameter| parameter.free.iter().cloned()).collect()
    }

    /// The declarations of those that `part` of the body uses.
    pub fn declarations(&self, part: &Node) -> Vec<String> {
        let is_used = |it: &&Parameter| part.descendants().any(|node| node.names(it.node.id));
        self.copied().filter(is_used).filter_map(|it| it.declaration.clone()).collect()
    }
}

fn obstacle(index: &Index, call: &Node, function: &Node, hosts: &[&Node]) -> Option<&'static str> {
    let host = hosts[0];
    let (body, first) = (function.body()?, index.declaration(index.first(function.id)));
    let is_plain = |it: &Function| it.node.id == function.id && !it.is_template;
    let class = index.owner(function.id).filter(|class| class.definition_data.is_polymorphic);
    let is_odd = |part: &Node| part.kind.ends_with("Attr") && !HARMLESS.contains(&&*part.kind);
    let here = call.range.begin.offset;
    let is_declared_later = |part: &Node| {
        let named = part.named().map(|named| index.first(named.id));
        let outside = named.filter(|&id| index.owner(id).is_none_or(|it| it.is("NamespaceDecl")));
        let at = outside.and_then(|id| index.declaration(id)).map(|it| it.loc);
        at.is_some_and(|at| at.file == index.file && at.offset > here)
    };
    let has_effects = |part: &Node| {
        let callee = part.inner.first().filter(|_| part.kind.ends_with("CallExpr")).map(Node::bare);
        let callee =
            callee.map(|it| it.named().map_or(it.referenced_member_decl, |named| named.id));
        part.assigned().is_some() || callee.is_some_and(|callee| !index.is_standard(callee))
    };
    Some(match () {
        _ if !index.functions.iter().any(is_plain) => "it is a template, or in a header",
        _ if index.owner_id(function.id) != index.owner_id(host.id) => "it is in another scope",
        _ if hosts.iter().any(|host| host.id == function.id) => "it is recursive",
        _ if first?.is_virtual || class.is_some_and(|it| !it.bases.is_empty()) => {
            "it may be virtual"
        }
        _ if function.inner.iter().any(is_odd) => "it has an attribute",
        _ if body.contains("ReturnStmt") => "it has a `return`",
        _ if [call, body]
            .iter()
            .any(|it| it.range.begin.is_from_macro || it.range.end.is_from_macro) =>
        {
            "a macro makes it"
        }
        _ if function.parameters().count() + 1 != call.inner.len() => "its arguments vary",
        _ if call.inner[1..].iter().flat_map(Node::descendants).any(has_effects) => {
            "an argument may have effects"
        }
        _ if changes_meaning(index, body, here) => {
            "a directive or a declaration between the two may change its meaning"
        }
        _ if body.descendants().any(is_declared_later) => "it uses what is declared later",
        _ if is_const_method(function) != is_const_method(host)
            && depends_on_types(index, body) =>
        {
            "it is `const`, which may choose its overloads"
        }
        _ => return None,
    })
}

/// Whether the text between a body and its call gives a word in it another macro or overload.
fn changes_meaning(index: &Index, body: &Node, call: usize) -> bool {
    let (source, own) = (index.source, index.source.span(body));
    let between = if own.end <= call { own.end..call } else { call..own.start };
    let (free, text) = (names::free(index, body), source.text(own));
    let redefines = |directive: Span| {
        let directive = source.text(directive);
        let mut words = directive.split(|c: char| !c.is_alphanumeric() && c != '_');
        let mut next = || words.find(|word| !word.is_empty()).unwrap_or_default();
        match (next(), next()) {
            ("define", name) => free.contains(name) || text.contains(name),
            (keyword, subject) => {
                matches!(keyword, "undef" | "include" | "_Pragma")
                    || keyword == "pragma" && subject != "omp"
            }
        }
    };
    let mut callees = body.descendants().filter_map(Node::named).filter(|it| it.is_function());
    let has_using = source.words(between.clone()).any(|word| word == "using");
    source.directives(between.clone()).any(redefines)
        || callees.any(|it| has_using || index.is_declared_in(&it.name, &between))
}

fn is_const_method(function: &Node) -> bool {
    function.ty.full().contains(") const")
}

/// Whether the body may do something else if a variable loses a `const`, or is an array.
fn depends_on_types(index: &Index, body: &Node) -> bool {
    let is_overloaded = |part: &Node| match (&*part.kind, part.named()) {
        ("DeclRefExpr", Some(named)) => named.is_function() && index.namesakes(&named.name) > 1,
        ("MemberExpr", _) => !part.is_object() && index.namesakes(&part.name) > 1,
        _ => false,
    };
    let mut words = index.source.words(index.source.span(body));
    body.descendants().any(|part| part.is("UnaryExprOrTypeTraitExpr") || is_overloaded(part))
        || words.any(|word| word.contains("typeof") || word == "decltype")
}

impl<'u> Parameter<'u> {
    fn new(
        index: &Index,
        body: &Node,
        node: &'u Node,
        call: &Node,
        position: usize,
    ) -> Option<Self> {
        let argument = &call.inner[position];
        if !node.ty.is_reference() && !index.usage(node.id).keeps_its_value() {
            return None;
        }
        let text = index.source.operand(call, position)?;
        let keeps_value = |part: &Node| {
            matches!(&*part.operation, "" | "LValueToRValue" | "NoOp" | "ArrayToPointerDecay")
                && !part.is("MaterializeTemporaryExpr")
        };
        let has_same_type = argument.bare().ty.plain() == node.ty.plain()
            || argument.bare().ty.written.as_ref() == node.ty.written.trim_end_matches([' ', '&']);
        let is_shared = *text == *node.name
            && argument.named().is_some()
            && argument.descendants().all(keeps_value)
            && (has_same_type || !depends_on_types(index, body));
        let free = names::free(index, argument);
        if is_shared || node.name.is_empty() {
            return Some(Self { node, declaration: None, free });
        }
        // A `restrict` in a block would promise more than it did for the call.
        let ty = node.ty.written.trim_end_matches("restrict").trim_end_matches("__").trim_end();
        let space = if ty.ends_with(['*', '&']) { "" } else { " " };
        let is_simple =
            !ty.contains(['(', '[']) && (node.ty.is_restricted() || *ty == *node.ty.written);
        let declaration = Some(format!("{ty}{space}{} = {text};", node.name));
        is_simple.then_some(Self { node, declaration, free })
    }
}
