//! Bringing a study of any released format up to today's.

use flagtune_search::Point;
use rusqlite::{Connection, OptionalExtension, Row, Transaction, TransactionBehavior, params};
use serde::Deserialize;
use serde_json::{Value, json};

use super::steps::Steps;
use super::trial::{from_name, insert, read_measurement};
use super::{from_json, to_json};
use crate::axes::Axis;
use crate::recipe::{Kind, Pick, Recipe, Step};
use crate::record::{Measurement, Setup, Track, Trial};
use crate::variant::Variant;

/// Each makes the next format from the one before. Released ones never change.
const MIGRATIONS: [fn(&Connection) -> rusqlite::Result<()>; 3] = [
    |db| db.execute_batch(include_str!("schema.sql")),
    |db| db.execute_batch(include_str!("ordering.sql")),
    to_recipes,
];

/// Today's format.
pub(super) const FORMAT: usize = MIGRATIONS.len();

/// In formats 1 and 2, the name of the axis that chose among compilers.
const COMPILER_AXIS: &str = "--compiler";

/// The version is read under the write lock, since a tuner and a reader may both find a study new or
/// old, and only the first may change it.
pub(super) fn migrate(db: &Connection) -> rusqlite::Result<()> {
    let transaction = Transaction::new_unchecked(db, TransactionBehavior::Immediate)?;
    let version: u32 = transaction.pragma_query_value(None, "user_version", |row| row.get(0))?;
    for (version, migration) in (1_u32..).zip(MIGRATIONS).skip(version as usize) {
        migration(&transaction)?;
        transaction.pragma_update(None, "user_version", version)?;
    }
    transaction.commit()
}

/// Format 3. A trial was a list of the indices of its campaign's axes, and is now a recipe.
fn to_recipes(db: &Connection) -> rusqlite::Result<()> {
    db.execute_batch(include_str!("recipes.sql"))?;
    let read =
        |row: &Row| Ok((row.get("id")?, from_json(row, "setup")?, from_json(row, "conclusion")?));
    let campaigns = db.prepare("SELECT * FROM campaign")?.query_map([], read)?.collect();
    let campaigns: rusqlite::Result<Vec<(i64, Setup, Option<Value>)>> = campaigns;
    let mut steps = Steps::default();
    for (id, mut setup, mut conclusion) in campaigns? {
        name_the_compilers(&mut setup.axes);
        let mut query =
            db.prepare("SELECT * FROM trial_of_point WHERE campaign = ? ORDER BY id")?;
        for trial in query.query_map([id], |row| read_trial(row, &setup.axes))? {
            insert(db, &mut steps, (id, false), &trial?)?;
        }
        let query = "SELECT state -> '$.point' AS point FROM ordering WHERE campaign = ?";
        if let Some(point) = db.query_one(query, [id], |row| from_json(row, "point")).optional()? {
            let update =
                "UPDATE ordering SET state = json_set(state, '$.base', json(?)) WHERE campaign = ?";
            db.execute(update, params![to_json(&recipe_at(&point, &setup.axes)), id])?;
        }
        conclusion.iter_mut().for_each(conclude_with_recipes);
        setup.axes.retain(|axis| axis.dimension.name != COMPILER_AXIS);
        let update = "UPDATE campaign SET setup = ?, conclusion = ? WHERE id = ?";
        db.execute(update, params![to_json(&setup), conclusion.as_ref().map(to_json), id])?;
    }
    db.execute_batch("DROP TABLE trial_of_point")
}

/// An option used to require a value of the compiler's axis, and to have that compiler in its name.
fn name_the_compilers(axes: &mut [Axis]) {
    let commands = axes.first().map(|axis| axis.labels.clone()).unwrap_or_default();
    for axis in axes {
        let choice = axis.dimension.requires.take().map(|(_, choice)| choice as usize);
        axis.compiler = choice.filter(|it| *it > 0).and_then(|it| commands.get(it).cloned());
        if let Some(command) = &axis.compiler {
            axis.dimension.name = axis.dimension.name.replacen(&format!("{command}: "), "", 1);
        }
    }
}

fn recipe_at(point: &Point, axes: &[Axis]) -> Recipe {
    let steps =
        point.settings().iter().filter_map(|&(axis, value)| Some(axes.get(axis)?.step(value)));
    let steps = steps.map(|step| match step {
        Step::Parameter { name, value: Pick::Choice(command) } if name == COMPILER_AXIS => {
            Step::Compiler(command)
        }
        step => step,
    });
    steps.collect()
}

fn read_trial(row: &Row, axes: &[Axis]) -> rusqlite::Result<Trial> {
    #[derive(Deserialize)]
    struct Win {
        over: Point,
        leader: Lead,
        variant: Box<Variant>,
    }
    #[derive(Deserialize)]
    struct Lead {
        margin: f64,
    }
    let win: Option<Win> = from_json(row, "win")?;
    Ok(Trial {
        purpose: from_name(row, "stage")?,
        track: Track::Plain,
        technique: row.get("technique")?,
        worker: row.get("worker")?,
        ended: row.get("ended")?,
        recipe: recipe_at(&from_json(row, "point")?, axes),
        parent: win.as_ref().map(|win| recipe_at(&win.over, axes)).unwrap_or_default(),
        measurement: Measurement {
            win: win.as_ref().map(|win| win.leader.margin),
            variant: win.map(|win| win.variant),
            ..read_measurement(row)?
        },
    })
}

/// A rejected finalist used to come with its point, and an answer had only its variant.
fn conclude_with_recipes(conclusion: &mut Value) {
    let rejected = conclusion.get_mut("rejected").and_then(Value::as_array_mut);
    rejected.into_iter().flatten().for_each(|pair| *pair = pair[1].take());
    if let Ok(variant) = Variant::deserialize(&conclusion["proof"]["variant"]) {
        conclusion["proof"]["recipe"] = json!(recipe_of(&variant));
    }
}

/// The steps of a variant as far as they can be told, with all the flags of a kind as one.
fn recipe_of(variant: &Variant) -> Recipe {
    let build = &variant.delta;
    let flags = [Kind::Isa, Kind::Flags, Kind::Lto].into_iter().filter_map(|kind| {
        let kind_of = |flag| Some(Kind::of_option(flag)).filter(|it| *it != Kind::Link);
        let own = build.flags.iter().filter(|flag| kind_of(flag).unwrap_or(Kind::Flags) == kind);
        let own: Vec<&str> = own.map(String::as_str).collect();
        let first = own.iter().find(|flag| Kind::of_option(flag) == kind).or(own.first())?;
        Some(Step::option(first.split('=').next()?, &own.join(" ")))
    });
    let files =
        build.files.iter().map(|(file, own)| Step::option("", &own.join(" ")).on_file(file));
    let parameters = variant.parameters.iter().map(|(name, value)| Step::Parameter {
        name: name.clone(),
        value: Pick::Choice(value.to_string()),
    });
    let compiler = build.compiler.iter().map(|compiler| Step::Compiler(compiler.command.clone()));
    let profile = build.pgo.then_some(Step::Profile);
    flags
        .chain(files)
        .chain(parameters)
        .chain(compiler)
        .chain(profile)
        .chain(variant.pass_orders())
        .collect()
}
