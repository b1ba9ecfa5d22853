//! Chooses the tiles of a matrix product, and how many blocks share its depth.

/// The depth that is summed apart from the rest, as in `product.cuh`.
pub(crate) const SEGMENT: usize = 128;

/// Threads in a product's block, as in `product.cuh`.
pub(super) const BLOCK: usize = 128;

/// Whether a sample's result must be the same to the last bit in any batch.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Rounding {
    Fixed,
    Free,
}

/// A block's share of the result, as in `product.cuh`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tile {
    pub name: &'static str,
    pub size: [usize; 2],
}

impl Tile {
    pub const TALL: Self = Self::new("tall", [128, 32]);
    pub const SQUARE: Self = Self::new("square", [64, 64]);
    pub const WIDE: Self = Self::new("wide", [64, 128]);

    const fn new(name: &'static str, size: [usize; 2]) -> Self {
        Self { name, size }
    }

    /// How many cover a result.
    pub fn count(self, rows: usize, columns: usize) -> usize {
        rows.div_ceil(self.size[0]) * columns.div_ceil(self.size[1])
    }
}

#[cfg(test)]
thread_local! {
    /// Replaces every choice on this thread, since a test is too small to fill a real GPU.
    pub(super) static FORCED: std::cell::Cell<Option<(Tile, usize)>> = const { std::cell::Cell::new(None) };
}

/// The tile, and the segments that each block takes, for `phases` results of `rows` x `columns`.
pub(super) fn choose(
    [phases, rows, columns]: [usize; 3],
    segments: usize,
    rounding: Rounding,
    processors: usize,
) -> (Tile, usize) {
    #[cfg(test)]
    if let Some(forced) = FORCED.get() {
        return forced;
    }
    let blocks = |tile: Tile| tile.count(rows, columns) * phases;
    let most_parts = match rounding {
        Rounding::Fixed => 1,
        Rounding::Free => segments.div_ceil(4),
    };
    let tile = match columns {
        ..=32 => Tile::TALL,
        97.. if 2 * blocks(Tile::WIDE) * most_parts >= 3 * processors => Tile::WIDE,
        _ => Tile::SQUARE,
    };
    let segments_per_block = match (rounding, 2 * processors / blocks(tile).max(1)) {
        (_, ..=1) => segments,
        (Rounding::Fixed, _) => 1,
        (Rounding::Free, parts) => segments.div_ceil(parts),
    };
    (tile, segments_per_block)
}
