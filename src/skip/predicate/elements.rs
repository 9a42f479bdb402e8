//! Conditions on the elements of lists and maps: `ANY(codes) = 5` and `tags['env'] = 'live'`.
//!
//! The innermost elements are tested like any leaf's values. Each list or map on the way up then
//! folds its elements' results into one, until there is a result for each row.

use std::sync::Arc;

use super::binder::{Binder, Found};
use super::in_list::InList;
use super::node::{Element, ElementTest, Fold, Node, NullTest};
use super::{ColumnRef, Condition, Expression, Literal, Predicate, Subscript, Test};
use crate::base::error::Result;
use crate::model::column::{Column, Data};
use crate::model::schema::{ColumnDescriptor, DataType, Field};

/// The fields from the top level down to the tested element.
struct Route<'a> {
    fields: Vec<&'a Field>,
    /// For each map in `fields` that is entered by a key, its position and that key.
    keys: Vec<(usize, Literal)>,
}

fn is_collection(field: &Field) -> bool {
    matches!(field.data_type(), DataType::List(_) | DataType::Map(_))
}

impl<'a> Route<'a> {
    fn last(&self) -> &'a Field {
        self.fields[self.fields.len() - 1]
    }

    fn enter_lists(&mut self) {
        while let DataType::List(item) = self.last().data_type() {
            self.fields.push(item);
        }
    }

    fn enter(&mut self, subscript: &Subscript) -> Result<()> {
        let name = self.last().name();
        self.enter_lists();
        match (subscript, self.last().data_type()) {
            (Subscript::Key(literal), DataType::Map(entry))
                if let [key, value] = entry.data_type().children() =>
            {
                ensure!(!key.data_type().is_nested(), Misuse, "the keys of {name:?} are nested");
                self.keys.push((self.fields.len() - 1, literal.clone()));
                self.fields.extend([&**entry, value]);
            }
            (Subscript::Key(_), _) => bail!(Misuse, "{name:?} is not a map, so it has no keys"),
            (Subscript::Member(path), data_type) => {
                if let DataType::Map(entry) = data_type {
                    self.fields.push(entry);
                }
                let DataType::Struct(members) = self.last().data_type() else {
                    bail!(Misuse, "{name:?} is not a struct, so it has no member {path}")
                };
                let [member] = members.find(path)?[..] else {
                    bail!(Misuse, "{name:?} has several members called {path}")
                };
                self.fields.extend(members.down_to(member));
            }
        }
        Ok(())
    }

    fn key_at(&self, position: usize) -> Option<&Literal> {
        self.keys.iter().find(|(at, _)| *at == position).map(|(_, key)| key)
    }

    /// Returns the positions of the lists and maps above the element.
    fn collections(&self) -> impl Iterator<Item = usize> {
        (0..self.fields.len() - 1).filter(|&position| is_collection(self.fields[position]))
    }

    /// Returns the positions of the collections in which any element may pass.
    fn quantified(&self) -> impl Iterator<Item = usize> {
        self.collections().filter(|&position| self.key_at(position).is_none())
    }
}

/// A condition on the elements at the end of a route, in the schema that the predicate uses.
struct Query<'a, 'b> {
    binder: &'b Binder<'a>,
    route: Route<'a>,
    /// What each element is tested for.
    each: &'b Predicate,
    /// Whether the result of the outermost `ANY` is negated.
    negated: bool,
}

impl<'a> Binder<'a> {
    /// Binds the condition `each` on the elements of `column`. Under `ANY`, `negated` applies to the
    /// result for the whole list.
    pub(super) fn elements(
        &self,
        column: &ColumnRef,
        each: &Predicate,
        negated: bool,
    ) -> Result<Node> {
        let path = &column.path;
        ensure!(column.within.is_none(), Unsupported, "a Variant in {path} cannot be filtered on");
        let fields = self.named.fields_down_to(self.named.field(path)?);
        let mut route = Route { fields, keys: Vec::new() };
        column.subscripts.iter().try_for_each(|subscript| route.enter(subscript))?;
        if column.is_any {
            route.enter_lists();
        }
        let outermost_list = route.quantified().next();
        match (column.is_any, outermost_list) {
            (true, None) if let DataType::Map(_) = route.last().data_type() => {
                bail!(Misuse, "{path} is a map: write ANY({path}.key) or ANY({path}.value)")
            }
            (true, None) => bail!(Misuse, "{path} is not a list, so ANY does not apply"),
            (false, Some(_)) => bail!(Misuse, "{path} is inside a list, so it needs ANY"),
            _ => Query { binder: self, route, each, negated }.bind(),
        }
    }

    fn source_of(&self, fields: &[&'a Field]) -> Result<Found<'a>> {
        self.find.map_or(Ok(Found::Stored(fields[fields.len() - 1])), |find| find(fields))
    }

    fn named_leaf(&self, field: &Field) -> &'a ColumnDescriptor {
        &self.named.columns()[field.leaves().start]
    }

    fn stored_leaf(&self, field: &Field) -> &'a ColumnDescriptor {
        &self.stored.columns()[field.leaves().start]
    }
}

impl<'a> Query<'a, '_> {
    fn bind(&self) -> Result<Node> {
        let Self { binder, route, .. } = self;
        let last = route.fields.len() - 1;
        let mut folds = Vec::new();
        for position in route.collections() {
            if let Found::Filled { value, within } = binder.source_of(&route.fields[..=position])? {
                return self.bind_filled(folds, position, &value, within);
            }
            folds.push(self.fold_at(position)?);
        }
        match binder.source_of(&route.fields)? {
            Found::Filled { value, within } => self.bind_filled(folds, last, &value, within),
            Found::Stored(stored) if stored.data_type().is_nested() => {
                let if_null = self.passes_null()?;
                Ok(self.by_presence(folds, stored, !if_null, if_null))
            }
            Found::Stored(stored) => {
                let leaf = binder.stored_leaf(stored);
                let element = Element::Value(self.test_of(leaf)?);
                Ok(Node::Elements(Arc::new(ElementTest { leaf: leaf.clone(), folds, element })))
            }
        }
    }

    /// Binds a route whose field at `position` is not in the file, and always has `value`.
    fn bind_filled(
        &self,
        folds: Vec<Fold>,
        position: usize,
        value: &Column,
        within: Option<&Field>,
    ) -> Result<Node> {
        let if_present = self.evaluate(position, Some((value, 0)))?;
        let if_null = self.evaluate(position, None)?;
        Ok(match within {
            // A stored list lacks its items only if their type is null.
            Some(parent) if let DataType::List(item) = parent.data_type() => {
                self.by_presence(folds, item, if_null, if_null)
            }
            Some(parent) if !folds.is_empty() => {
                self.by_presence(folds, parent, if_present, if_null)
            }
            Some(parent) if if_present != if_null => {
                NullTest::node(self.binder.stored, parent, if_null, self.binder.needs_key)
            }
            _ => Node::always(if_present),
        })
    }

    /// Returns a test whose result for an element depends only on whether the `stored` field is null.
    fn by_presence(
        &self,
        folds: Vec<Fold>,
        stored: &Field,
        if_present: bool,
        if_null: bool,
    ) -> Node {
        let Binder { stored: schema, needs_key, .. } = self.binder;
        let leaf = stored.leaves().min_by_key(|&leaf| needs_key(leaf)).unwrap_or(0);
        let layer = schema.fields_down_to(stored).len() - 1;
        let element = Element::Presence { layer, if_present, if_null };
        Node::Elements(Arc::new(ElementTest {
            leaf: schema.columns()[leaf].clone(),
            folds,
            element,
        }))
    }

    fn fold_at(&self, position: usize) -> Result<Fold> {
        let Some(literal) = self.route.key_at(position) else {
            return Ok(Fold::Any { negated: self.negates_at(position) });
        };
        let mut fields = self.route.fields[..=position + 1].to_vec();
        let key = &fields[position + 1].data_type().children()[0];
        fields.push(key);
        let Found::Stored(stored) = self.binder.source_of(&fields)? else {
            bail!(Unsupported, "the keys of {:?} have no type in the file", fields[position].name())
        };
        let key = key_test(self.binder.stored_leaf(stored), self.binder.named_leaf(key), literal)?;
        Ok(Fold::Key { key, if_missing: self.evaluate(position, None)? })
    }

    fn negates_at(&self, position: usize) -> bool {
        self.negated && self.route.quantified().next() == Some(position)
    }

    fn test_of(&self, stored: &ColumnDescriptor) -> Result<Test> {
        test_of(self.each, false, stored, self.binder.named_leaf(self.route.last()))
    }

    /// Returns `true` if a null element passes.
    fn passes_null(&self) -> Result<bool> {
        let field = self.route.last();
        match &self.each.expression {
            _ if !field.data_type().is_nested() => {
                Ok(self.test_of(self.binder.named_leaf(field))?.accepts_null())
            }
            Expression::Leaf(_, condition) if matches!(**condition, Condition::IsNull) => {
                Ok(!self.each.negated)
            }
            _ => bail!(Misuse, "{:?} is not a leaf, so only IS NULL applies to it", field.name()),
        }
    }

    /// Evaluates the route from `position` on, for one slot of a column or for null. This serves the
    /// values that a target fills in.
    fn evaluate(&self, position: usize, value: Option<(&Column, usize)>) -> Result<bool> {
        let Some((column, slot)) = value.filter(|(column, slot)| column.is_valid(*slot)) else {
            let has_list_below = self.route.quantified().any(|list| list >= position);
            return Ok(self.passes_null()? && !has_list_below);
        };
        let field = self.route.fields[position];
        let Some(next) = self.route.fields.get(position + 1) else {
            return match field.data_type().is_nested() {
                true => Ok(!self.passes_null()?),
                false => {
                    Ok(self.test_of(self.binder.named_leaf(field))?.evaluate(column)?.get(slot))
                }
            };
        };
        let below = |value| self.evaluate(position + 1, value);
        match column.data() {
            Data::List { offsets, items } => {
                let mut slots = offsets[slot] as usize..offsets[slot + 1] as usize;
                let Some(literal) = self.route.key_at(position) else {
                    let passed = slots.map(|item| below(Some((items, item))));
                    let passed: Vec<bool> = passed.collect::<Result<_>>()?;
                    return Ok(passed.contains(&true) != self.negates_at(position));
                };
                let Data::Struct(parts) = items.data() else { return below(None) };
                let key = self.binder.named_leaf(next);
                let matches = key_test(key, key, literal)?.evaluate(&parts[0])?;
                below(slots.rfind(|&entry| matches.get(entry)).map(|entry| (&**items, entry)))
            }
            Data::Struct(members) => {
                let siblings = field.data_type().children();
                let member =
                    siblings.partition_point(|one| one.leaves().end <= next.leaves().start);
                below(Some((&members[member], slot)))
            }
            _ => below(None),
        }
    }
}

fn key_test(stored: &ColumnDescriptor, wanted: &ColumnDescriptor, key: &Literal) -> Result<Test> {
    Test::new(stored, wanted, &Condition::In(Arc::new(InList::new(vec![key.clone()]))), false)
}

/// Reduces the condition on one element to one test. Only `BETWEEN` and `IS TRUE` have several
/// parts, and those can be merged.
fn test_of(
    each: &Predicate,
    negated: bool,
    stored: &ColumnDescriptor,
    wanted: &ColumnDescriptor,
) -> Result<Test> {
    let negated = negated != each.negated;
    let combine = |parts: &[Predicate], all: bool| {
        let tests = parts.iter().map(|part| test_of(part, negated, stored, wanted));
        Ok(Test::combine(&tests.collect::<Result<Vec<_>>>()?, all))
    };
    match &each.expression {
        Expression::Leaf(_, condition) => Test::new(stored, wanted, condition, negated),
        Expression::All(parts) => combine(parts, !negated),
        Expression::Any(parts) => combine(parts, negated),
        Expression::AnyElement(_, each) => test_of(each, negated, stored, wanted),
    }
}
