//! Divides the room of a list or an object among its entries.

/// No entry is cut to less. Any number fits in this, and so does any marker.
const MIN_SHARE: usize = 48;
/// To show a few entries well is better than to show each of them in less than this.
const USEFUL_SHARE: usize = 200;
/// When entries must be left out, about this many are still shown, however long they are.
const FEWEST_SHOWN: usize = 6;

/// The characters that an entry would take.
pub(super) struct Claim {
    /// Its key and its comma, which cannot be cut.
    pub fixed: usize,
    pub value: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Keep {
    /// A list has no gaps, so that positions stay true.
    Leading,
    /// An object's small fields, such as a status or a cursor, are kept wherever they stand.
    SmallFirst,
}

/// The room for each value, or `None` to leave it out. If any is left out, `marker` characters stay free.
pub(super) fn divide(claims: &[Claim], room: usize, marker: usize, keep: Keep) -> Vec<Option<usize>> {
    let ample = (room / FEWEST_SHOWN).max(MIN_SHARE);
    let useful = |claim: &Claim| claim.value.min(ample).min(USEFUL_SHARE);
    let (mut shares, spare) = match room.checked_sub(claims.iter().map(|claim| claim.fixed + useful(claim)).sum()) {
        Some(spare) => (claims.iter().map(|claim| Some(useful(claim))).collect(), spare),
        None => choose(claims, room.saturating_sub(marker), ample, keep),
    };
    top_up(&mut shares, claims, spare);
    shares
}

/// Also returns the room that is left.
fn choose(claims: &[Claim], room: usize, ample: usize, keep: Keep) -> (Vec<Option<usize>>, usize) {
    let mut shares = vec![None; claims.len()];
    let mut left = room;
    if keep == Keep::SmallFirst {
        for (share, claim) in shares.iter_mut().zip(claims) {
            if claim.value <= MIN_SHARE && left >= room / 2 + claim.fixed + claim.value {
                left -= claim.fixed + claim.value;
                *share = Some(claim.value);
            }
        }
    }
    for (share, claim) in shares.iter_mut().zip(claims).filter(|(share, _)| share.is_none()) {
        let wanted = claim.value.min(ample);
        match left.checked_sub(claim.fixed + wanted) {
            Some(rest) => (*share, left) = (Some(wanted), rest),
            None if keep == Keep::Leading => break,
            None => {}
        }
    }
    (shares, left)
}

/// Equal parts for the entries that are cut. What a short one does not need goes to the longer ones.
fn top_up(shares: &mut [Option<usize>], claims: &[Claim], mut spare: usize) {
    let kept =
        shares.iter_mut().zip(claims).filter_map(|(share, claim)| Some((claim.value - (*share)?, share.as_mut()?)));
    let mut lacking: Vec<_> = kept.filter(|(lack, _)| *lack > 0).collect();
    lacking.sort_by_key(|(lack, _)| *lack);
    for (waiting, (lack, share)) in (1..=lacking.len()).rev().zip(lacking) {
        let more = lack.min(spare / waiting);
        *share += more;
        spare -= more;
    }
}
