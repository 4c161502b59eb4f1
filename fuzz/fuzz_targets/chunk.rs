#![no_main]

stripelog_fuzz::target!(stripelog_engine::fuzzing::CHUNK);
