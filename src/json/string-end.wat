;; Steps over JSON strings 16 bytes at a time, and checks their grammar on the way.
;; That is several times faster than JSON.parse, which also unescapes the text and copies it.
(module
  ;; 512 KiB: room for the longest record that skim.ts passes.
  ;; It puts a NUL after the record, which ends any search.
  (memory (export "memory") 8)

  (func $isHex (param $at i32) (result i32)
    (i32.or
      (i32.lt_u (i32.sub (i32.load8_u (local.get $at)) (i32.const 0x30)) (i32.const 10))
      (i32.lt_u (i32.sub (i32.or (i32.load8_u (local.get $at)) (i32.const 0x20)) (i32.const 0x61)) (i32.const 6))))

  (func $isRareEscape (param $at i32) (result i32)
    (if (i32.eq (i32.load8_u (local.get $at)) (i32.const 0x62)) (then (return (i32.const 1))))
    (i32.and
      (i32.eq (i32.load8_u (local.get $at)) (i32.const 0x75))
      (i32.and
        (i32.and (call $isHex (i32.add (local.get $at) (i32.const 1))) (call $isHex (i32.add (local.get $at) (i32.const 2))))
        (i32.and (call $isHex (i32.add (local.get $at) (i32.const 3))) (call $isHex (i32.add (local.get $at) (i32.const 4)))))))

  ;; The offset of the first quote, backslash, control character or non-ASCII byte.
  (func (export "plainEnd") (param $at i32) (result i32)
    (local $bytes v128) (local $stops i32)
    (loop $blocks
      (local.set $bytes (v128.load (local.get $at)))
      (local.set $stops
        (i8x16.bitmask
          (v128.or
            (i8x16.lt_s (local.get $bytes) (i8x16.splat (i32.const 0x20)))
            (v128.or
              (i8x16.eq (local.get $bytes) (i8x16.splat (i32.const 0x22)))
              (i8x16.eq (local.get $bytes) (i8x16.splat (i32.const 0x5c)))))))
      (if (local.get $stops) (then (return (i32.add (local.get $at) (i32.ctz (local.get $stops))))))
      (local.set $at (i32.add (local.get $at) (i32.const 16)))
      (br $blocks))
    (unreachable))

  ;; Takes the offset after an opening quote. Gives the offset of the closing one, or -1 if the string is invalid.
  ;; Each mask has one bit for each of the 16 bytes.
  (func (export "stringEnd") (param $at i32) (result i32)
    (local $bytes v128) (local $backslashes i32) (local $follows i32) (local $oddStarts i32) (local $sum i32)
    (local $escaped i32) (local $carry i32) (local $ends i32) (local $suspects i32) (local $suspect i32)
    (local $someEscapes v128) (local $otherEscapes v128) (local $lowNibbles v128) (local $fifteens v128)
    ;; By low nibble: " t f \ n / and then r. The rare \b and \u are left to $isRareEscape.
    (local.set $someEscapes (v128.const i8x16 0 0 0x22 0 0x74 0 0x66 0 0 0 0 0 0x5c 0 0x6e 0x2f))
    (local.set $otherEscapes (v128.const i8x16 0 0 0x72 0 0 0 0 0 0 0 0 0 0 0 0 0))
    (local.set $fifteens (i8x16.splat (i32.const 15)))
    (loop $blocks
      (local.set $bytes (v128.load (local.get $at)))

      ;; A byte is escaped if an odd number of backslashes precedes it. Adding a run's first bit to the run carries
      ;; through it, which tells the runs that start on an odd byte from the others, with no branch.
      (local.set $backslashes
        (i32.and
          (i8x16.bitmask (i8x16.eq (local.get $bytes) (i8x16.splat (i32.const 0x5c))))
          (i32.xor (local.get $carry) (i32.const -1))))
      (local.set $follows (i32.or (i32.shl (local.get $backslashes) (i32.const 1)) (local.get $carry)))
      (local.set $oddStarts
        (i32.and (i32.and (local.get $backslashes) (i32.const 0xaaaa)) (i32.xor (local.get $follows) (i32.const -1))))
      (local.set $sum (i32.add (local.get $oddStarts) (local.get $backslashes)))
      (local.set $carry (i32.shr_u (local.get $sum) (i32.const 16)))
      (local.set $escaped
        (i32.and
          (i32.and (i32.xor (i32.const 0x5555) (i32.shl (local.get $sum) (i32.const 1))) (local.get $follows))
          (i32.const 0xffff)))

      (local.set $ends
        (i32.and
          (i8x16.bitmask (i8x16.eq (local.get $bytes) (i8x16.splat (i32.const 0x22))))
          (i32.xor (local.get $escaped) (i32.const -1))))

      ;; Before the first end: control characters, and escapes that are not in the two tables.
      (local.set $lowNibbles (v128.and (local.get $bytes) (local.get $fifteens)))
      (local.set $suspects
        (i32.and
          (i32.xor (local.get $ends) (i32.sub (local.get $ends) (i32.const 1)))
          (i32.or
            (i8x16.bitmask (i8x16.lt_u (local.get $bytes) (i8x16.splat (i32.const 0x20))))
            (i32.and
              (local.get $escaped)
              (i8x16.bitmask
                (v128.and
                  (i8x16.ne (local.get $bytes) (i8x16.swizzle (local.get $someEscapes) (local.get $lowNibbles)))
                  (i8x16.ne (local.get $bytes) (i8x16.swizzle (local.get $otherEscapes) (local.get $lowNibbles)))))))))
      (block $cleared
        (loop $eachSuspect
          (br_if $cleared (i32.eqz (local.get $suspects)))
          (local.set $suspect (i32.add (local.get $at) (i32.ctz (local.get $suspects))))
          (if (i32.eqz (call $isRareEscape (local.get $suspect))) (then (return (i32.const -1))))
          (local.set $suspects (i32.and (local.get $suspects) (i32.sub (local.get $suspects) (i32.const 1))))
          (br $eachSuspect)))

      (if (local.get $ends) (then (return (i32.add (local.get $at) (i32.ctz (local.get $ends))))))
      (local.set $at (i32.add (local.get $at) (i32.const 16)))
      (br $blocks))
    (unreachable)))
