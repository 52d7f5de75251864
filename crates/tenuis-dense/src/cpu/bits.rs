//! A table for moving the chosen lanes of a vector to its front.

/// For each byte, the numbers of its set bits and then those of its clear ones, both ascending.
pub(super) static SET_BITS_FIRST: [[u8; 8]; 256] = {
    let (mut table, mut byte) = ([[0; 8]; 256], 0_usize);
    while byte < table.len() {
        let (mut next, mut bit) = ([byte.count_ones() as usize, 0], 0);
        while bit < 8 {
            let place = &mut next[byte >> bit & 1];
            table[byte][*place] = bit as u8;
            *place += 1;
            bit += 1;
        }
        byte += 1;
    }
    table
};
