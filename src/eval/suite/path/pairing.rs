//! Pairs as many expected calls as possible with calls that were made, each once.
//!
//! `fits[expected][made]` says which may pair. The result holds the partner of each expected call.

/// The longest common subsequence.
pub fn in_order(fits: &[Vec<bool>]) -> Vec<Option<usize>> {
    let made = fits.first().map_or(0, Vec::len);
    let mut most = vec![vec![0; made + 1]; fits.len() + 1];
    for row in (0..fits.len()).rev() {
        for column in (0..made).rev() {
            let paired = most[row + 1][column + 1] + usize::from(fits[row][column]);
            most[row][column] = paired.max(most[row + 1][column]).max(most[row][column + 1]);
        }
    }
    let (mut pairs, mut row, mut column) = (vec![None; fits.len()], 0, 0);
    while row < fits.len() && column < made {
        if fits[row][column] {
            pairs[row] = Some(column);
            (row, column) = (row + 1, column + 1);
        } else if most[row + 1][column] >= most[row][column + 1] {
            row += 1;
        } else {
            column += 1;
        }
    }
    pairs
}

/// A maximum matching, since a loose expectation must not take the only call that fits a strict one.
pub fn any_order(fits: &[Vec<bool>]) -> Vec<Option<usize>> {
    fn place(row: usize, fits: &[Vec<bool>], pairs: &mut [Option<usize>], tried: &mut [bool]) -> bool {
        for column in (0..tried.len()).filter(|&column| fits[row][column]) {
            if std::mem::replace(&mut tried[column], true) {
                continue;
            }
            let holder = pairs.iter().position(|pair| *pair == Some(column));
            if holder.is_none_or(|holder| place(holder, fits, pairs, tried)) {
                pairs[row] = Some(column);
                return true;
            }
        }
        false
    }
    let mut pairs = vec![None; fits.len()];
    for row in 0..fits.len() {
        place(row, fits, &mut pairs, &mut vec![false; fits[row].len()]);
    }
    pairs
}
