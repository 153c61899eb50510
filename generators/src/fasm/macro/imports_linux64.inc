; `apiimports` for ELF64. In an executable it writes the tables that a linker would; in an object,
; external symbols. Either way each function gets a slot, so `call [function]` works as on Windows.

macro apiimports {
  dnnbind.count_imports
  if $ relativeto 0
    dnnbind.elf_executable
  else
    section '.data' writeable align 8
    dnnbind.each_library dnnbind.elf_externals
    section '.note.GNU-stack'
  end if
}

macro dnnbind.elf_externals library { dnnbind.each_function library, dnnbind.elf_external }

macro dnnbind.elf_external function, symbol {
  extrn symbol as function#.import
  function dq function#.import
}

macro dnnbind.elf_executable {
  ; The two segments that are not loaded themselves become part of the one after them.
  segment interpreter readable
  db '/lib64/ld-linux-x86-64.so.2', 0

  segment dynamic readable writeable
  dnnbind.each_library dnnbind.elf_needed
  dq 4, dnnbind.hash                    ; DT_HASH
  dq 5, dnnbind.strings                 ; DT_STRTAB
  dq 6, dnnbind.symbols                 ; DT_SYMTAB
  dq 7, dnnbind.relocations             ; DT_RELA
  dq 8, dnnbind.imported * 24           ; DT_RELASZ
  dq 9, 24                              ; DT_RELAENT
  dq 10, dnnbind.strings_size           ; DT_STRSZ
  dq 11, 24                             ; DT_SYMENT
  dq 21, 0                              ; DT_DEBUG, for debuggers
  dq 0, 0

  segment readable writeable
  align 8
  dnnbind.elf_each dnnbind.elf_slot

  dnnbind.symbols:
  dq 0, 0, 0
  dnnbind.elf_each dnnbind.elf_symbol

  dnnbind.relocations:
  dnnbind.counted = 0
  dnnbind.elf_each dnnbind.elf_relocation

  ; One empty bucket: the program exports nothing.
  dnnbind.hash:
  dd 1, dnnbind.imported + 1, 0
  dd (dnnbind.imported + 1) dup 0

  dnnbind.strings:
  db 0
  dnnbind.each_library dnnbind.elf_library_name
  dnnbind.elf_each dnnbind.elf_name
  dnnbind.strings_size = $ - dnnbind.strings

  segment gnustack readable writeable
}

macro dnnbind.elf_each action {
  irpv library, dnnbind.libraries \{ dnnbind.each_function library, action \}
}

macro dnnbind.elf_needed library { dq 1, library#.name - dnnbind.strings }

macro dnnbind.elf_library_name library { library#.name db library#.file, 0 }

macro dnnbind.elf_slot function, symbol { function dq 0 }

macro dnnbind.elf_symbol function, symbol {
  dd function#.import - dnnbind.strings, 12h ; a global function, defined elsewhere
  dq 0, 0
}

macro dnnbind.elf_relocation function, symbol {
  dnnbind.counted = dnnbind.counted + 1
  dq function, dnnbind.counted shl 32 + 1, 0 ; R_X86_64_64
}

macro dnnbind.elf_name function, symbol { function#.import db symbol, 0 }
