//! Small matrices over the field.

use crate::field;

#[derive(Clone)]
pub struct Matrix {
    columns: usize,
    cells: Vec<u8>,
}

impl Matrix {
    fn from_fn(rows: usize, columns: usize, cell: impl Fn(usize, usize) -> u8) -> Self {
        let cells = (0..rows * columns).map(|at| cell(at / columns, at % columns)).collect();
        Self { columns, cells }
    }

    /// The matrix that turns `data` shards into all `shards`. Its top is the identity, and any
    /// `data` of its rows are independent.
    pub fn generator(data: usize, shards: usize) -> Self {
        let vandermonde = |rows| Self::from_fn(rows, data, |row, at| field::power(row as u8, at));
        vandermonde(shards).times(&vandermonde(data).inverse())
    }

    pub fn rows(&self) -> usize {
        self.cells.len() / self.columns
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    pub fn cell(&self, row: usize, column: usize) -> u8 {
        self.cells[row * self.columns + column]
    }

    /// The rows whose bits are set in `mask`.
    pub fn select(&self, mask: u32) -> Self {
        let rows = self.cells.chunks(self.columns).enumerate();
        let cells = rows.filter(|(row, _)| mask >> row & 1 == 1).flat_map(|(_, cells)| cells);
        Self { columns: self.columns, cells: cells.copied().collect() }
    }

    pub fn times(&self, other: &Self) -> Self {
        Self::from_fn(self.rows(), other.columns, |row, column| {
            let term = |at| field::multiply(self.cell(row, at), other.cell(at, column));
            (0..self.columns).fold(0, |sum, at| sum ^ term(at))
        })
    }

    /// Gauss-Jordan elimination, with the identity written beside the matrix.
    pub fn inverse(&self) -> Self {
        let size = self.columns;
        let mut both = Self::from_fn(size, 2 * size, |row, column| {
            if column < size { self.cell(row, column) } else { u8::from(column - size == row) }
        });
        for pivot in 0..size {
            if both.cell(pivot, pivot) == 0 {
                let donor = (pivot..size).find(|row| both.cell(*row, pivot) != 0);
                both.add_row(donor.expect("the rows of a generator are independent"), 1, pivot);
            }
            let scale = field::reciprocal(both.cell(pivot, pivot));
            for cell in &mut both.cells[pivot * 2 * size..][..2 * size] {
                *cell = field::multiply(*cell, scale);
            }
            for row in (0..size).filter(|row| *row != pivot) {
                both.add_row(pivot, both.cell(row, pivot), row);
            }
        }
        Self::from_fn(size, size, |row, column| both.cell(row, size + column))
    }

    fn add_row(&mut self, from: usize, factor: u8, to: usize) {
        for column in 0..self.columns {
            self.cells[to * self.columns + column] ^=
                field::multiply(factor, self.cell(from, column));
        }
    }
}
