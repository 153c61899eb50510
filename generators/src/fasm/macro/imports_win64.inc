; `apiimports` for PE64: an import section of its own.

macro apiimports {
  dnnbind.count_imports
  section '.idata' import data readable writeable
  dnnbind.each_library dnnbind.pe_directory_entry
  dd 0, 0, 0, 0, 0
  dnnbind.each_library dnnbind.pe_tables
}

macro dnnbind.pe_directory_entry library {
  dd rva library#.lookups, 0, 0, rva library#.name, rva library#.slots
}

macro dnnbind.pe_tables library {
  align 8
  library#.lookups:
  dnnbind.each_function library, dnnbind.pe_lookup
  dq 0
  library#.slots:
  dnnbind.each_function library, dnnbind.pe_slot
  dq 0
  dnnbind.each_function library, dnnbind.pe_name
  library#.name db library#.file, 0
}

macro dnnbind.pe_lookup function, symbol { dq rva function#.import }

macro dnnbind.pe_slot function, symbol { function dq rva function#.import }

macro dnnbind.pe_name function, symbol {
  align 2
  function#.import db 0, 0, symbol, 0
}
