# For DISPATCH_OPS. The path starts at this file's folder.
- plugin: libtoy.so
