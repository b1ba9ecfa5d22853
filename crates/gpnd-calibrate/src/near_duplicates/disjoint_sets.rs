//! Union-find.

/// Divides the numbers below a count into sets. The root of a set is its least member.
pub(super) struct DisjointSets(Vec<usize>);

impl DisjointSets {
    pub fn new(count: usize) -> Self {
        Self((0..count).collect())
    }

    pub fn root(&mut self, mut member: usize) -> usize {
        while self.0[member] != member {
            self.0[member] = self.0[self.0[member]];
            member = self.0[member];
        }
        member
    }

    /// Returns true if the two were in different sets.
    pub fn join(&mut self, members: [usize; 2]) -> bool {
        let [a, b] = members.map(|member| self.root(member));
        self.0[a.max(b)] = a.min(b);
        a != b
    }

    /// Each in ascending order, and ordered by their roots.
    pub fn into_sets(mut self) -> Vec<Vec<usize>> {
        let mut sets = vec![Vec::new(); self.0.len()];
        for member in 0..self.0.len() {
            sets[self.root(member)].push(member);
        }
        sets.retain(|set| !set.is_empty());
        sets
    }
}
