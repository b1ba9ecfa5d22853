//! Cuts a large image into overlapping tiles, since attention's cost grows with the square of the area.

/// Cells on each side of a tile that only give context to the others.
const MARGIN: usize = 2;

/// Equal tiles that cover a grid of cells. Each cell takes its features from the tile whose middle
/// is nearest.
///
/// ```
/// let strip = gpnd_photo::Tiling::new([18, 293], Some(1024));
/// assert_eq!((strip.tile(), strip.corners().count()), ([18, 53], 6));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tiling([Axis; 2]);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Axis {
    len: usize,
    tile: usize,
    starts: Vec<usize>,
}

impl Tiling {
    /// For so many rows and columns of `cells`, with at most about `most` of them in a tile.
    /// Without that limit, the one tile is the whole image.
    pub fn new(cells: [usize; 2], most: Option<usize>) -> Self {
        let most = most.unwrap_or(usize::MAX);
        let short = usize::from(cells[1] < cells[0]);
        let across = Axis::new(cells[short], most.isqrt());
        let along = Axis::new(cells[1 - short], most / across.tile.max(1));
        Self([[across.clone(), along.clone()], [along, across]][short].clone())
    }

    /// The rows and columns of cells in the image.
    pub fn cells(&self) -> [usize; 2] {
        self.0.each_ref().map(|axis| axis.len)
    }

    /// The rows and columns of cells in a tile.
    pub fn tile(&self) -> [usize; 2] {
        self.0.each_ref().map(|axis| axis.tile)
    }

    /// The first row of each row of tiles, and the first column of each column.
    pub fn starts(&self) -> [&[usize]; 2] {
        self.0.each_ref().map(|axis| &axis.starts[..])
    }

    /// The first row and column of each tile, row by row.
    pub fn corners(&self) -> impl Iterator<Item = [usize; 2]> {
        let [tops, lefts] = self.starts();
        (tops.iter()).flat_map(move |&top| lefts.iter().map(move |&left| [top, left]))
    }

    /// For each cell of the image, its tile and its place in that, all row by row.
    pub fn sources(&self) -> impl Iterator<Item = (usize, usize)> {
        let [rows, columns] = &self.0;
        (0..rows.len * columns.len).map(|cell| {
            let (down, y) = rows.source(cell / columns.len);
            let (across, x) = columns.source(cell % columns.len);
            (down * columns.starts.len() + across, y * columns.tile + x)
        })
    }
}

impl Axis {
    fn new(len: usize, longest: usize) -> Self {
        let inner = len.saturating_sub(2 * MARGIN);
        let count = inner.div_ceil(longest.saturating_sub(2 * MARGIN).max(1));
        let count = count.max(1);
        let tile = len.min(inner.div_ceil(count) + 2 * MARGIN);
        let starts = (0..count).map(|index| index * (len - tile) / (count - 1).max(1));
        Self {
            len,
            tile,
            starts: starts.collect(),
        }
    }

    fn source(&self, cell: usize) -> (usize, usize) {
        let is_past = |pair: &&[usize]| 2 * cell + 1 > pair[0] + pair[1] + self.tile;
        let index = self.starts.windows(2).take_while(is_past).count();
        (index, cell - self.starts[index])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_cell_comes_from_its_own_place_in_a_tile_and_has_context_all_round() {
        for cells in [[1, 1], [3, 400], [33, 33], [214, 286], [90, 20]] {
            let tiling = Tiling::new(cells, Some(1024));
            let (tile, corners) = (tiling.tile(), Vec::from_iter(tiling.corners()));
            assert!(tile[0] * tile[1] <= 1024);
            for (cell, (index, place)) in tiling.sources().enumerate() {
                let at = [cell / cells[1], cell % cells[1]];
                let inside = [place / tile[1], place % tile[1]];
                for axis in 0..2 {
                    assert_eq!(corners[index][axis] + inside[axis], at[axis]);
                    assert!(inside[axis] >= MARGIN.min(at[axis]));
                    assert!(tile[axis] - inside[axis] > MARGIN.min(cells[axis] - 1 - at[axis]));
                }
            }
        }
        assert_eq!(Tiling::new([214, 286], None).tile(), [214, 286]);
    }
}
