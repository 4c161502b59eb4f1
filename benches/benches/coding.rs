//! The work that is done for every byte: parity and checksums.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use stripelog_benches::{coding::seal, data::noise};
use stripelog_ec::{Code, Grid, kernel_name};

fn coding(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group(format!("coding/{}", kernel_name()));
    for (data, parity) in [(4, 2), (8, 2), (12, 4)] {
        let grid = Grid { code: Code::new(data, parity).expect("a valid code"), rows: 64 };
        let mut buffer = noise(grid.bytes());
        group.throughput(Throughput::Bytes(grid.capacity() as u64));
        group.bench_function(format!("seal {}", grid.code), |bencher| {
            bencher.iter(|| seal(grid, &mut buffer));
        });
        let lost: u32 = (1 << parity) - 1;
        let present = vec![((1 << grid.code.shards()) - 1) & !lost; grid.rows];
        group.bench_function(format!("repair {}", grid.code), |bencher| {
            bencher.iter(|| grid.repair(&mut buffer, &present, lost).expect("only m are lost"));
        });
    }
}

criterion_group!(benches, coding);
criterion_main!(benches);
