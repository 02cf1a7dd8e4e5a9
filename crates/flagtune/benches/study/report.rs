//! How long the report of a long study takes, and how large it is.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rusqlite::{Connection, params};
use serde_json::{Value, json};

use crate::folder::Folder;

/// The most options that one made-up trial changes, as in `auto`.
const MOST_CHANGES: f64 = 48.0;

/// A real study over GCC's whole space, filled up with made-up trials: real ones would take hours.
pub fn long_studies() {
    let folder = Folder::new(&[("a.c", include_str!("../../../../examples/ripple.c"))]);
    folder.tune("a.c --objective size --trials 20");
    let mut db = Connection::open(folder.shell("realpath .flagtune/study.db").trim()).unwrap();
    println!("| trials | time | size | peak memory |\n| --- | --- | --- | --- |");
    for trials in [100, 10_000, 100_000] {
        fill(&mut db, trials);
        let seconds = folder.seconds("env time --format %M --output peak flagtune report");
        let figure = |line| folder.shell(line).trim().parse::<f64>().unwrap() / 1e3;
        let (size, memory) = (figure("wc -c <.flagtune/report.html"), figure("cat peak"));
        println!("| {trials} | {seconds:.2} s | {size:.0} kB | {memory:.0} MB |");
    }
}

fn fill(db: &mut Connection, trials: u32) {
    let known = "SELECT setup -> '$.axes', (SELECT count(*) FROM trial) FROM campaign";
    let (axes, done): (String, u32) = db.query_one(known, [], |row| row.try_into()).unwrap();
    let axes: Vec<Value> = serde_json::from_str(&axes).unwrap();
    let choices: Vec<_> = (axes.iter().enumerate())
        .filter(|(_, axis)| axis["labels"].as_array().is_some_and(|labels| labels.len() > 1))
        .filter(|(_, axis)| axis["compiler"].is_null())
        .map(|(index, axis)| {
            let (name, value) = (&axis["dimension"]["name"], &axis["labels"][1]);
            let step = json!({ "option": { "name": name, "value": value } }).to_string();
            db.execute("INSERT INTO step VALUES (NULL, ?)", [step]).unwrap();
            (index, db.last_insert_rowid())
        })
        .collect();

    let random = &mut SmallRng::seed_from_u64(trials.into());
    let transaction = db.transaction().unwrap();
    for trial in done..trials {
        let share = random.random_range(2.0..MOST_CHANGES) / choices.len() as f64;
        let point: Vec<_> = choices.iter().filter(|_| random.random_bool(share)).collect();
        let effects = point.iter().map(|(index, _)| 0.3 * (*index as f64).sin().powi(31));
        let total = effects.sum::<f64>() + random.random_range(-0.05..0.05);
        let standing = match random.random_bool(0.05) {
            true => json!({ "rejected": { "cause": "build", "detail": "error ".repeat(300) } }),
            false => json!({ "measured": { "total": total, "versus": 0.0, "excess": 0.0 } }),
        };
        let insert = "INSERT INTO trial VALUES \
            (NULL, 1, 0, 'search', 'plain', 'random', 'local', ?, ?, '[]', ?, ?, ?, '[]', NULL, NULL)";
        let point = Vec::from_iter(point.iter().map(|(_, step)| step));
        let [point, code, standing, samples] =
            [json!(point), json!(format!("{trial:064x}")), standing, json!([total])]
                .map(|it| it.to_string());
        transaction.execute(insert, params![trial, point, code, standing, samples]).unwrap();
    }
    transaction.commit().unwrap();
}
