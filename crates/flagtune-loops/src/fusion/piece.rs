//! A sweep's body, made to run on one item in another place.

use crate::names::{self, Names};
use crate::proof::Prover;
use crate::refusal::{Proved, refuse};
use crate::region::Region;
use crate::style::{Style, join};
use crate::syntax::{Node, Source, Span};
use crate::walk::Sweep;

/// The header of the loop that is left.
pub(crate) struct Head {
    pub text: String,
    /// Its counter.
    pub name: String,
    ty: String,
}

impl Head {
    /// The sweep's own header if it is written here and has a counter, or else a new one.
    pub fn new(region: &Region, prover: &mut Prover, sweep: &Sweep) -> Proved<Self> {
        let (style, variable) = (Style::of(region), sweep.header.variable);
        if sweep.inlining.is_none() && sweep.header.container.is_none() {
            let text = style.excerpt(header(region.source(), sweep)?);
            return Ok(Self {
                text,
                name: variable.name.to_string(),
                ty: variable.ty.plain().into(),
            });
        }
        let ([low, high], name) = (prover.range()?, style.fresh("item"));
        let text = format!("for (long {name} = {low}; {name} < {high}; ++{name})");
        Ok(Self { text, name, ty: "long".into() })
    }
}

/// From `for` to its closing parenthesis, if no macro makes those or reaches past them.
fn header(source: &Source, sweep: &Sweep) -> Proved<Span> {
    let (start, body) = (sweep.node.range.begin, &sweep.body.range);
    let end = source.parentheses(start.offset + "for".len()).filter(|_| !start.is_from_macro);
    let is_split =
        sweep.body.is("CompoundStmt") && body.begin.is_from_macro != body.end.is_from_macro;
    match end {
        Some(end) if end <= body.begin.offset && !is_split => Ok(start.offset..end),
        _ => refuse!("the loop on line {} is made by a macro", source.line(start.offset)),
    }
}

pub(crate) struct Piece<'r, 'u> {
    style: &'r Style<'u>,
    sweep: &'r Sweep<'u>,
    /// The outside names that it uses.
    pub free: Names,
    /// The names that it declares in its outermost block, but for its counter or element.
    declared: Names,
    /// For a range-based loop, its element's declaration up to the subscript.
    element: Option<String>,
    /// The comments in its header, which only that loop that is left keeps.
    header_comments: String,
    code: String,
}

impl<'r, 'u> Piece<'r, 'u> {
    pub fn new(region: &Region, style: &'r Style<'u>, sweep: &'r Sweep<'u>) -> Proved<Self> {
        let (index, source, body) = (region.site.index, region.source(), sweep.body);
        let (header, variable) = (header(source, sweep)?, sweep.header.variable);
        let comments = |span: Span| join(source.comments(span).map(|it| style.excerpt(it)));
        let whole = source.with_remark(source.statement(body));
        let has_braces = body.is("CompoundStmt") && !body.range.begin.is_from_macro;
        let (mut code, mut declared) = match has_braces {
            true => {
                let declarations = body.inner.iter().filter(|it| it.is("DeclStmt"));
                let remark = comments(body.range.end.offset..whole.end);
                (
                    join([style.excerpt(style.inside(body)), remark]),
                    declarations.flat_map(names::declared).collect(),
                )
            }
            false => (style.excerpt(whole.clone()), Names::new()),
        };
        if body.is_left_by("ContinueStmt") {
            (code, declared) = (style.block("do", &code) + " while (0);", Names::new());
        }

        let own = Names::from([variable.name.to_string()]);
        let mut free = &names::free(index, body) - &own;
        let mut parts = vec![comments(header.end..whole.start)];
        let mut element = None;
        if let Some(container) = sweep.header.container {
            let ends =
                [variable.range.begin, variable.loc, container.range.begin, container.range.end];
            if ends.iter().any(|it| it.is_from_macro) || sweep.inlining.is_some() {
                refuse!(
                    "the range of the loop on line {} cannot be named here",
                    source.line(header.start)
                );
            }
            let ty = source.text(variable.range.begin.offset..variable.loc.offset);
            let range = source.text(source.span(container));
            let range =
                if container.is("UnaryOperator") { format!("({range})").into() } else { range };
            element = Some(format!("{ty}{} = {range}", variable.name));
            names::keep_meanings(&names::free(index, container), &own)?;
            free.extend(names::free(index, container));
        }
        if let Some(inlining) = &sweep.inlining {
            names::keep_meanings(&inlining.free(), &own)?;
            free = &(&free - &inlining.declared()) | &inlining.free();
            declared.extend(inlining.declared());
            parts.extend(inlining.declarations(body));
            let call = source.with_remark(source.statement(sweep.statement));
            parts.insert(0, comments(call));
        }
        parts.push(code);
        Ok(Self {
            style,
            sweep,
            free,
            declared,
            element,
            header_comments: comments(header),
            code: join(parts),
        })
    }

    fn variable(&self) -> &'u Node {
        self.sweep.header.variable
    }

    /// The declaration that gives the body its counter or element, if it uses that.
    fn binding(&self, item: &str, item_type: &str) -> String {
        let variable = self.variable();
        let (ty, name) = (&variable.ty.written, &variable.name);
        match &self.element {
            _ if !self.sweep.body.descendants().any(|part| part.names(variable.id)) => {
                String::new()
            }
            Some(element) => format!("{element}[(unsigned long){item}];"),
            None if variable.ty.plain() == item_type => format!("{ty} {name} = {item};"),
            None => format!("{ty} {name} = ({ty}){item};"),
        }
    }

    /// The body for an item whose index is an `unsigned long`. It must be put in a block of its own.
    pub fn copy_for(&self, item: &str) -> String {
        join([self.binding(item, "unsigned long"), self.code.clone()])
    }

    /// The same for the loop's current item.
    pub fn copy_in_loop(&self, head: &Head) -> Proved<String> {
        Ok(join([self.binding_in_loop(head)?, self.code.clone()]))
    }

    fn binding_in_loop(&self, head: &Head) -> Proved<String> {
        names::keep_meanings(&self.free, &Names::from([head.name.clone()]))?;
        if *self.variable().name != head.name {
            return Ok(self.binding(&head.name, &head.ty));
        }
        if self.element.is_some() || self.variable().ty.plain() != head.ty {
            let (item, name) = (self.style.fresh("index"), &head.name);
            let binding = self.binding(&item, &head.ty);
            if !binding.is_empty() {
                return Ok(format!("const {} {item} = {name};\n{}", head.ty, binding));
            }
        }
        Ok(String::new())
    }

    /// The body for the loop's current item, in braces if what follows must not see its variables.
    pub fn in_loop(&self, head: &Head, is_last: bool) -> Proved<String> {
        let (variable, mut binding) = (self.variable(), self.binding_in_loop(head)?);
        let is_declared_outside = self.sweep.inlining.is_none()
            && self.element.is_none()
            && !self.sweep.node.inner[0].is("DeclStmt");
        // Left unused, a counter that is declared outside would draw a warning.
        if is_declared_outside && *variable.name != head.name && !binding.is_empty() {
            binding = binding[variable.ty.written.len() + 1..].into();
        }
        let hides_counter = self.declared.contains(&head.name)
            || *variable.name == head.name && !binding.is_empty();
        let declares = !self.declared.is_empty() || !binding.is_empty();
        let comments =
            if head.text.contains(&self.header_comments) { "" } else { &self.header_comments };
        let code = join([comments.into(), binding, self.code.clone()]);
        Ok(if hides_counter || declares && !is_last { self.style.block("", &code) } else { code })
    }
}
