; All of {{ release }} for {{ system }}. Include this file, and put `apiimports` last in the program.

match =dnnbind.macros, dnnbind.macros {
  define dnnbind.macros {{ system }}
  include 'macro/imports.inc'
  include 'macro/imports_{{ system }}.inc'
}

match ={{ name }}.included, {{ name }}.included {
  define {{ name }}.included 1
  include 'equates/{{ name }}_{{ system }}.inc'
  dnnbind.library {{ name }}, {{ file }}
  macro import list& \{ dnnbind.import list \}
  include 'api/{{ name }}.inc'
  purge import
}
