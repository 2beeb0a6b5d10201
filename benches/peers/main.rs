//! Measures dalsegno beside the floor and LangGraph. `docs/performance.md` has the method and the commands.

#![expect(clippy::disallowed_methods, reason = "nothing here is shut down in order")]

mod floor;
mod load;
mod model;
mod peer;
mod prefix;
mod realistic;
mod scenarios;
mod small;

use std::collections::BTreeMap;

use rustix::{
    process::{Resource, Rlimit, getrlimit, setrlimit},
    thread::{CpuSet, sched_setaffinity},
};

use crate::{peer::Peer, scenarios::Figures};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const USAGE: &str = "give a scenario (small, crowd or realistic), and then peers (dalsegno, floor or langgraph)";
const ROUNDS: usize = 3;

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let (scenario, peers) = arguments.split_first().ok_or(USAGE)?;
    if scenario == floor::COMMAND {
        return floor::serve();
    }
    let peers: Vec<_> =
        peers.iter().map(|name| Peer::named(name).ok_or(USAGE)).collect::<std::result::Result<_, _>>()?;
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files })?;
    // The server has core 0 to itself.
    let mut core = CpuSet::new();
    core.set(1);
    sched_setaffinity(None, &core)?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(compare(scenario, &peers))
}

/// The peers take turns, so that a machine that drifts does so for all of them.
async fn compare(scenario: &str, peers: &[Peer]) -> Result<()> {
    let count = std::env::var("ROUNDS").map_or(Ok(ROUNDS), |count| count.parse())?;
    let mut rounds: BTreeMap<_, Vec<Vec<f64>>> = BTreeMap::new();
    for _ in 0..count {
        for (column, &peer) in peers.iter().enumerate() {
            for (row, figure) in measure(scenario, peer).await?.into_iter().enumerate() {
                rounds.entry((row, figure.0)).or_insert_with(|| vec![Vec::new(); peers.len()])[column].push(figure.1);
            }
        }
    }
    let heads = peers.iter().enumerate().map(|(column, peer)| match column {
        0 => format!("{peer:?}"),
        _ => format!("{peer:?} | Ratio"),
    });
    println!("| | {} |", Vec::from_iter(heads).join(" | "));
    for ((_, name), columns) in rounds {
        let cells = columns.iter().enumerate().map(|(column, figures)| {
            let ratio = median(columns[0].iter().zip(figures).map(|(first, figure)| first / figure));
            let figure = median(figures.iter().copied());
            if column == 0 { format!("{figure:.2}") } else { format!("{figure:.2} | {ratio:.3}") }
        });
        println!("| {name} | {} |", Vec::from_iter(cells).join(" | "));
    }
    Ok(())
}

async fn measure(scenario: &str, peer: Peer) -> Result<Figures> {
    match scenario {
        "small" => scenarios::small(peer).await,
        "crowd" => scenarios::crowd(peer).await,
        "realistic" => scenarios::realistic(peer).await,
        _ => Err(USAGE.into()),
    }
}

fn median(figures: impl IntoIterator<Item = f64>) -> f64 {
    let mut figures = Vec::from_iter(figures);
    figures.sort_by(f64::total_cmp);
    figures.get(figures.len() / 2).copied().unwrap_or(f64::NAN)
}
