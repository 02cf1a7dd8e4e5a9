//! How a function can read a member of a class.

use super::{Id, Index, Node};

impl Index<'_> {
    /// What `host` must write after a dot to read the field: its name, or the call of a public
    /// method that only returns it. `None` if there is no such thing.
    pub fn member_as_seen_by(&self, field: Id, host: &Node) -> Option<String> {
        let (name, class) = (&self.declaration(field)?.name, self.owner(field)?);
        let public = public_members(class);
        if self.owner_id(host.id) == self.owner_id(field) || public.iter().any(|it| it.id == field)
        {
            return Some(name.to_string());
        }
        // Which overload a call takes depends on the object, so all must do the same.
        let is_getter = |method: &&Node| {
            let mut overloads = class.inner.iter().filter(|it| it.name == method.name);
            method.ty.full().contains("() const")
                && overloads.all(|it| {
                    it.parameters().any(|it| it.inner.is_empty()) || self.only_returns(it, field)
                })
        };
        let getter =
            public.into_iter().filter(|it| self.only_returns(it, field)).find(is_getter)?;
        Some(format!("{}()", getter.name))
    }

    fn only_returns(&self, method: &Node, field: Id) -> bool {
        let Some(body) = self.definition(method.id).and_then(Node::body) else { return false };
        let [statement] = &*body.inner else { return false };
        let [value] = &*statement.inner else { return false };
        let member = value.bare();
        method.is("CXXMethodDecl")
            && !method.is_virtual
            && method.parameters().next().is_none()
            && statement.is("ReturnStmt")
            && member.referenced_member_decl == field
            && member.inner.first().is_some_and(|object| object.bare().is("CXXThisExpr"))
            && value.ty.plain() == member.ty.plain()
    }
}

fn public_members(class: &Node) -> Vec<&Node> {
    let mut is_public = &*class.keyword != "class";
    let members = class.inner.iter().filter(|member| {
        if member.is("AccessSpecDecl") {
            is_public = &*member.access == "public";
        }
        is_public
    });
    members.collect()
}
