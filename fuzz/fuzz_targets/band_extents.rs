#![no_main]

stripelog_fuzz::target!(stripelog_engine::fuzzing::BAND_EXTENTS);
