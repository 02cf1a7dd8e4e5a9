//! Finding a unit's declarations by their ids and names.

use std::collections::{HashMap, HashSet};

use memchr::memmem;

use super::types::{arithmetic_bytes, plain};
use super::usage::{Survey, Usage};
use super::{Id, Node, Source, Span, Type, Unit};

pub(crate) struct Index<'u> {
    unit: &'u Unit,
    /// The file whose loops are sought, by its number and with its text.
    pub file: Option<u32>,
    pub source: &'u Source,
    /// The functions that are defined in that file.
    pub functions: Vec<Function<'u>>,
    declarations: HashMap<Id, &'u Node>,
    /// The function, record or namespace that each declaration belongs to.
    owners: HashMap<Id, Id>,
    /// The first declaration of what is declared again.
    firsts: HashMap<Id, Id>,
    /// Variables with linkage, by their symbols.
    symbols: HashMap<&'u str, Id>,
    definitions: HashMap<Id, &'u Node>,
    /// By qualified name, without template arguments.
    records: HashMap<String, Vec<&'u Node>>,
    /// All that is declared outside functions.
    by_name: HashMap<&'u str, HashSet<Id>>,
    usage: HashMap<Id, Usage>,
    openings: HashMap<Id, bool>,
    has_destructors: bool,
    /// All that is declared inside a template.
    templated: HashSet<Id>,
}

pub(crate) struct Function<'u> {
    pub node: &'u Node,
    /// Whether it is a template or an instance of one, or a member of either.
    pub is_template: bool,
    /// The parameters of the templates around it, each with its argument if this is an instance.
    pub arguments: Vec<(&'u Node, Option<&'u Node>)>,
}

#[derive(Clone, Copy, Default)]
struct Scope<'a, 'u> {
    owner: Option<Id>,
    prefix: &'a str,
    is_local: bool,
    is_template: bool,
    arguments: &'a [(&'u Node, Option<&'u Node>)],
}

impl<'u> Index<'u> {
    /// `file` is the number of one of the user's files. The main file's is 0.
    pub fn new(unit: &'u Unit, file: usize) -> Self {
        let mut survey = Survey::default();
        unit.declarations.iter().for_each(|declaration| survey.add(declaration));
        let mut index = Self {
            unit,
            file: Some(file as u32),
            source: unit.files[file].as_ref().expect("a file of the user's has text"),
            functions: Vec::new(),
            declarations: HashMap::new(),
            owners: HashMap::new(),
            firsts: HashMap::new(),
            symbols: HashMap::new(),
            definitions: HashMap::new(),
            records: HashMap::new(),
            by_name: HashMap::new(),
            usage: survey.usage,
            openings: survey.openings,
            has_destructors: false,
            templated: HashSet::new(),
        };
        unit.declarations.iter().for_each(|declaration| index.add(declaration, Scope::default()));
        index
    }

    fn add(&mut self, node: &'u Node, scope: Scope<'_, 'u>) {
        // From Clang 22 on, `using std::vector;` has all of the library's template inside it.
        if node.is("UsingShadowDecl") {
            return;
        }
        let arguments = with_arguments(scope.arguments, node);
        let scope = Scope { arguments: &arguments, ..scope };
        if node.kind.ends_with("Decl") {
            self.declare(node, scope);
        }
        let is_record =
            node.kind.ends_with("RecordDecl") || node.kind.starts_with("ClassTemplateS");
        let mut prefix = scope.prefix.to_owned();
        let mut inner = Scope { is_template: scope.is_template, ..scope };
        if is_record || node.is("NamespaceDecl") {
            prefix += if node.name.is_empty() { "(anonymous namespace)" } else { &node.name };
            if is_record && !node.inner.is_empty() {
                self.records.entry(prefix.clone()).or_default().push(node);
            }
            prefix += "::";
            inner.owner = Some(self.first(node.id));
        } else if node.is_function() {
            (inner.owner, inner.is_local) = (Some(node.id), true);
        }
        inner.prefix = &prefix;
        inner.is_template |= node.kind.contains("Template");
        node.inner.iter().for_each(|child| self.add(child, inner));
    }

    fn declare(&mut self, node: &'u Node, scope: Scope<'_, 'u>) {
        self.has_destructors |= node.is("CXXDestructorDecl") && !node.is_implicit;
        let known = self.declarations.entry(node.id).or_insert(node);
        // A template's instance is listed again, without its children, under each redeclaration.
        if known.inner.len() < node.inner.len() {
            *known = node;
        }
        let has_linkage = node.is("VarDecl") && (!scope.is_local || &*node.keyword == "extern");
        let earlier = match has_linkage && !node.mangled_name.is_empty() {
            true => Some(*self.symbols.entry(&node.mangled_name).or_insert(node.id)),
            false => node.previous_decl,
        };
        if let Some(earlier) = earlier {
            self.firsts.insert(node.id, self.first(earlier));
        }
        let first = self.first(node.id);
        self.templated.extend(scope.is_template.then_some(first));
        if let Some(owner) = node.parent_decl_context_id.map(|it| self.first(it)).or(scope.owner) {
            self.owners.insert(node.id, owner);
        }
        if !scope.is_local {
            self.by_name.entry(&node.name).or_default().insert(first);
        }
        if node.is_function() && node.body().is_some() {
            self.definitions.insert(first, node);
            let is_here = node.body().is_some_and(|body| body.range.begin.file == self.file);
            if is_here && !node.is_implicit && !scope.is_local {
                // A member that is defined outside its class has no template around it.
                let is_template = self.templated.contains(&first);
                let arguments = scope.arguments.into();
                self.functions.push(Function { node, is_template, arguments });
            }
        }
    }

    /// The same id for every declaration of one thing.
    pub fn first(&self, id: Id) -> Id {
        self.firsts.get(&id).copied().unwrap_or(id)
    }

    pub fn declaration(&self, id: Id) -> Option<&'u Node> {
        self.declarations.get(&id).copied()
    }

    pub fn definition(&self, function: Id) -> Option<&'u Node> {
        self.definitions.get(&self.first(function)).copied()
    }

    pub fn owner_id(&self, id: Id) -> Option<Id> {
        self.owners.get(&id).copied()
    }

    /// For a class that is declared before it is defined, its definition.
    pub fn owner(&self, id: Id) -> Option<&'u Node> {
        let owner = self.owner_id(id)?;
        let declaration = self.declaration(owner)?;
        if !declaration.inner.is_empty() {
            return Some(declaration);
        }
        self.records.values().flatten().copied().find(|record| self.first(record.id) == owner)
    }

    /// Whether a function is the C or C++ library's, or has a name that is reserved for it.
    pub fn is_standard(&self, function: Id) -> bool {
        self.definition(function).is_none()
            && (self.unit.standard.contains(&function)
                || self.declaration(function).is_some_and(|it| it.mangled_name == it.name))
    }

    /// Whether a function is private to its file, and its name is enough to tell it.
    pub fn is_static_function(&self, function: &Node) -> bool {
        let first = self.declaration(self.first(function.id));
        first.is_some_and(|it| it.is("FunctionDecl") && &*it.keyword == "static")
            && self.namesakes(&function.name) == 1
    }

    /// How many things outside functions have this name.
    pub fn namesakes(&self, name: &str) -> usize {
        self.by_name.get(name).map_or(0, HashSet::len)
    }

    /// Whether one thing has this name, and that is in no class or namespace.
    pub fn is_global(&self, name: &str) -> bool {
        let mut ids = self.by_name.get(name).into_iter().flatten();
        self.namesakes(name) == 1 && ids.all(|id| self.owner_id(*id).is_none())
    }

    pub fn usage(&self, variable: Id) -> Usage {
        self.usage.get(&variable).copied().unwrap_or_default()
    }

    /// Whether each call of its function has its own copy of the variable.
    pub fn is_automatic(&self, variable: Id) -> bool {
        self.owner(variable).is_some_and(Node::is_function)
            && self
                .declaration(variable)
                .is_some_and(|it| matches!(&*it.keyword, "" | "register") && it.tls.is_empty())
    }

    /// Whether a pointer or another function can lead to the variable.
    pub fn is_exposed(&self, variable: Id) -> bool {
        !self.is_automatic(variable) || self.usage(variable).escapes
    }

    /// Whether every loop or block that uses the variable first sets it, so that each might as well
    /// declare its own. Older C declares its counters and temporaries at the top of the function.
    pub fn is_scratch(&self, variable: Id) -> bool {
        let is_scalar = |it: &Node| it.ty.is_arithmetic() || it.ty.is_pointer();
        !self.is_exposed(variable)
            && !self.usage(variable).carries_values
            && self.declaration(variable).is_some_and(|it| is_scalar(it) && !it.ty.is_watched())
    }

    /// If the statement is as good as a scratch variable's declaration: that variable, its value,
    /// and whether it keeps it.
    pub fn opening(&self, statement: &'u Node) -> Option<(&'u Node, &'u Node, bool)> {
        let (variable, value) = statement.setting().filter(|it| self.is_scratch(it.0.id))?;
        Some((self.declaration(variable.id)?, value, *self.openings.get(&statement.id)?))
    }

    /// The records that the type may be: more than one for a template. From Clang 22 on, a type's
    /// name may lack its namespace.
    pub fn records(&self, ty: &Type) -> Vec<&'u Node> {
        let name = ty.plain();
        let name = name.split_once('<').filter(|_| name.ends_with('>')).map_or(name, |it| it.0);
        let is_named = |full: &str| {
            full.strip_suffix(name).is_some_and(|scope| scope.is_empty() || scope.ends_with("::"))
        };
        let named = self.records.iter().filter(|(full, _)| is_named(full));
        let mut records = Vec::from_iter(named.flat_map(|(_, records)| records.iter().copied()));
        records.sort_by_key(|record| record.id);
        records
    }

    /// Whether the user's code may run when a value of the type ends. An array's elements are asked
    /// about on their own.
    pub fn may_need_destroying(&self, ty: &Type) -> bool {
        let records = self.records(ty);
        let is_plain = ty.is_arithmetic()
            || ty.full().ends_with(']')
            || !records.is_empty()
                && records.iter().all(|it| it.definition_data.is_trivially_copyable);
        self.has_destructors && !is_plain
    }

    /// Whether something that has this name is first declared in that part of the file,
    /// outside functions.
    pub fn is_declared_in(&self, name: &str, span: &Span) -> bool {
        let ids = self.by_name.get(name).into_iter().flatten();
        let mut places = ids.filter_map(|id| self.declaration(*id)).map(|it| it.loc);
        places.any(|at| at.file == self.file && span.contains(&at.offset))
    }

    /// The bytes of an arithmetic type, of an array of one, or of the fields of a record.
    pub fn bytes(&self, ty: &Type) -> u64 {
        let mut parts = ty.plain().split(['[', ']']).filter(|part| !part.is_empty());
        let element = parts.next().unwrap_or_default().trim();
        let count = parts.filter_map(|length| length.parse().ok()).fold(1, u64::saturating_mul);
        let named = || {
            let mut declarations = self.by_name.get(plain(element))?.iter();
            let alias = declarations.find_map(|id| self.declaration(*id)?.ty.integer());
            alias.map(|integer| integer.bytes)
        };
        let record = || Some(self.record_bytes(self.records.get(plain(element))?.last()?));
        count.saturating_mul(arithmetic_bytes(element).or_else(record).or_else(named).unwrap_or(8))
    }

    pub fn record_bytes(&self, record: &Node) -> u64 {
        let fields = record.inner.iter().filter(|member| member.is("FieldDecl"));
        // A record that seems to hold itself is another with the same name.
        let bytes = |it: &Node| if it.ty.plain() == &*record.name { 8 } else { self.bytes(&it.ty) };
        fields.map(bytes).fold(0, u64::saturating_add)
    }

    pub fn source_of(&self, node: &Node) -> Option<&'u Source> {
        self.unit.files.get(node.range.begin.file? as usize)?.as_ref()
    }

    /// How the build's own compiler sees the statement differently, if it does.
    pub fn dispute(&self, statement: &Node) -> Option<String> {
        let (dispute, source) = self.unit.dispute.as_ref().zip(self.source_of(statement))?;
        let span = source.span(statement);
        if !dispute.is_built(&source.name, source.line(span.start)..=source.line(span.end)) {
            return Some("is left out of your build by an `#if`".into());
        }
        let name = source.words(span).find(|word| dispute.differs(word))?;
        Some(format!("uses `{name}`, which your build and Clang define differently"))
    }

    /// Whether any of the user's files has this text.
    pub fn mentions(&self, text: &str) -> bool {
        let mut files = self.unit.files.iter().flatten();
        files.any(|file| memmem::find(&file.bytes, text.as_bytes()).is_some())
    }

    /// Whether any of the user's files has this whole word, even in a directive or a comment.
    pub fn has_word(&self, word: &str) -> bool {
        let is_in_word = |byte: Option<&u8>| byte.is_some_and(|it| super::tokens::is_in_word(*it));
        self.unit.files.iter().flatten().any(|Source { bytes, .. }| {
            memmem::find_iter(bytes, word.as_bytes()).any(|at| {
                !is_in_word(bytes[..at].last()) && !is_in_word(bytes.get(at + word.len()))
            })
        })
    }

    /// Names a node for the user: its text, and where that is.
    pub fn quote(&self, node: &Node) -> String {
        const LONGEST: usize = 48;
        let Some(source) = self.source_of(node) else { return "implicit code".into() };
        let text = source.text(source.span(node));
        let line = text.lines().next().unwrap_or_default().trim_end();
        let shown = &line[..line.floor_char_boundary(LONGEST)];
        let more = if shown.len() < text.len() { "..." } else { "" };
        let file = if node.range.begin.file == self.file { "" } else { &source.name };
        let line = source.line(node.range.begin.offset);
        format!("`{shown}{more}` ({})", format!("{file} line {line}").trim_start())
    }
}

/// The template parameters around a node, with those that it declares or gives arguments to.
fn with_arguments<'u>(
    outer: &[(&'u Node, Option<&'u Node>)],
    node: &'u Node,
) -> Vec<(&'u Node, Option<&'u Node>)> {
    let mut all = outer.to_vec();
    let mut arguments = node.inner.iter().filter(|it| it.is("TemplateArgument"));
    for (_, argument) in all.iter_mut().filter(|(_, argument)| argument.is_none()) {
        *argument = arguments.next();
    }
    let parameters = node.inner.iter().filter(|it| it.kind.ends_with("ParmDecl"));
    all.extend(parameters.map(|parameter| (parameter, None)));
    all
}
