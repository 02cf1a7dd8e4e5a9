//! A profile as a report shows it.

use flagtune_report::{Loop, Roof};

use crate::profile::{Bound, HotLoop, Profile};

pub(super) fn shown(profile: &Profile) -> flagtune_report::Profile {
    let functions = profile.functions.iter();
    let loops = functions.clone().flat_map(|it| it.loops.iter().map(|hot| of_loop(&it.name, hot)));
    let roof = profile.peaks().zip(profile.roofline.as_ref()).map(|(peaks, roofline)| Roof {
        machine: match peaks.cores {
            1 => format!("one core of {}", roofline.machine),
            cores => format!("{cores} cores of {}", roofline.machine),
        },
        flops: peaks.flops,
        memory: peaks.memory,
        caches: peaks.caches.iter().map(|it| (format!("L{}", it.level), it.bandwidth)).collect(),
    });
    flagtune_report::Profile {
        shares: functions.map(|function| (function.name.clone(), function.share)).collect(),
        loops: loops.collect(),
        roof,
        notes: profile.notes.clone(),
    }
}

fn of_loop(function: &str, hot: &HotLoop) -> Loop {
    let advice = hot.advice.iter().map(|it| match (&it.file, it.line) == (&hot.file, hot.line) {
        true => it.text.clone(),
        false => format!("At `{}:{}`: {}", it.file, it.line, it.text),
    });
    let uncounted = hot.uncounted_in_brief().filter(|_| hot.bound != Bound::Integer);
    let uncounted = uncounted.map(|what| format!("Not counted: {what}"));
    Loop {
        function: function.into(),
        place: format!("{}:{}", hot.file, hot.line),
        share: hot.share,
        intensity: hot.intensity.filter(|intensity| *intensity > 0.0),
        bound: match hot.bound {
            Bound::Integer => "integer work".into(),
            bound => format!("{bound}-bound"),
        },
        advice: advice.chain(uncounted).collect(),
    }
}
