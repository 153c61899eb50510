; The list of libraries and functions from which `apiimports` builds its table.

; apiimport library, 'file', function...
; Adds functions from any other library. Like ours, they are imported only if used.
macro apiimport library*, file*, [function] {
  common
    dnnbind.library library, file
  forward
    match any, function \{ dnnbind.import library, function, `function \}
}

macro dnnbind.library library, file {
  match =library#.listed, library#.listed \{
    define library#.listed 1
    define dnnbind.libraries library
  \}
  match =library#.file, library#.file \{ define library#.file file \}
}

macro dnnbind.import library, [label, symbol] {
  forward define library#.functions label, symbol
}

; Runs `action library` for each library of which a function is used.
macro dnnbind.each_library action {
  irpv library, dnnbind.libraries \{
    if library\#.needed
      action library
    end if
  \}
}

; Runs `action label, symbol` for each used function of one library.
macro dnnbind.each_function library, action {
  irpv function, library#.functions \{ dnnbind.if_used action, function \}
}

macro dnnbind.if_used action, label, symbol {
  if used label
    action label, symbol
  end if
}

macro dnnbind.count label, symbol { dnnbind.counted = dnnbind.counted + 1 }

; Sets `library.needed` to the number of used functions, and `dnnbind.imported` to the total.
macro dnnbind.count_imports {
  dnnbind.counted = 0
  irpv library, dnnbind.libraries \{
    dnnbind.before = dnnbind.counted
    dnnbind.each_function library, dnnbind.count
    library\#.needed = dnnbind.counted - dnnbind.before
  \}
  dnnbind.imported = dnnbind.counted
}
