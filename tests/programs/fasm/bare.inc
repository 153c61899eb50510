; The start of a test program that uses only the equates and import tables.

match =win64, SYSTEM {
  format PE64 console
  include 'cudnn_win64.inc'
  include 'cudart_win64.inc'
  include 'nvrtc_win64.inc'
  apiimport libc, 'msvcrt.dll', printf, exit
  section '.text' code readable writeable executable
  WINDOWS = 1
  REGISTERS equ rcx, rdx, r8, r9
}
match =linux64, SYSTEM {
  format ELF64 executable 3
  include 'cudnn_linux64.inc'
  include 'cudart_linux64.inc'
  include 'nvrtc_linux64.inc'
  apiimport libc, 'libc.so.6', printf, exit
  segment readable writeable executable
  WINDOWS = 0
  REGISTERS equ rdi, rsi, rdx, rcx, r8, r9
}
entry start

; Calls with integer arguments only, in a frame that the program has reserved.
macro bare function, [argument] {
  common
    position = 0
  forward
    match any, argument \{
      mov rax, argument
      mov [rsp + position * 8], rax
      position = position + 1
    \}
  common
    match list, REGISTERS \{
      position = 0
      irp register, list \\{
        mov register, [rsp + position * 8]
        position = position + 1
      \\}
    \}
    add rsp, 48 * (1 - WINDOWS)
    mov eax, 1
    call [function]
    sub rsp, 48 * (1 - WINDOWS)
}

macro checked call& {
  bare call
  test eax, eax
  jnz failed
}

failed:
  mov ebx, eax
  bare printf, failure_text, rbx
  bare exit, 1
failure_text db 'failed with status %d', 10, 0

start:
  and rsp, -16
  sub rsp, 160
