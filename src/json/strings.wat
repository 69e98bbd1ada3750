;; Steps over JSON strings 16 bytes at a time, and checks their grammar on the way.
;; That is several times faster than JSON.parse, which also unescapes the text and copies it.
(module
  ;; 512 KiB: room for the longest record that skim.ts passes. It puts a NUL after the record, which ends any string.
  (memory (export "memory") 8)
  (global $foundEnd (mut i32) (i32.const 0))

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

  ;; Takes the offset after an opening quote. Gives the offset of the closing one, or -1 if the string is invalid.
  ;; Each mask has one bit for each of the 16 bytes.
  (func $stringEnd (param $at i32) (result i32)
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
    (unreachable))

  ;; The offset after the opening quote of the next valid string that follows `":` and has `least` bytes, or -1.
  (func (export "nextLongValue") (param $at i32) (param $end i32) (param $least i32) (result i32)
    (local $colons i32) (local $start i32)
    (loop $blocks
      (if (i32.gt_s (i32.add (local.get $at) (local.get $least)) (local.get $end)) (then (return (i32.const -1))))
      (local.set $colons
        (i8x16.bitmask
          (v128.and
            (i8x16.eq (v128.load (local.get $at)) (i8x16.splat (i32.const 0x22)))
            (i8x16.eq (v128.load offset=1 (local.get $at)) (i8x16.splat (i32.const 0x3a))))))
      (if (i32.eqz (local.get $colons))
        (then (local.set $at (i32.add (local.get $at) (i32.const 16))) (br $blocks)))
      (local.set $at (i32.add (i32.add (local.get $at) (i32.ctz (local.get $colons))) (i32.const 2)))
      ;; Indented JSON has one space here.
      (local.set $at (i32.add (local.get $at) (i32.eq (i32.load8_u (local.get $at)) (i32.const 0x20))))
      (br_if $blocks (i32.ne (i32.load8_u (local.get $at)) (i32.const 0x22)))
      (local.set $start (i32.add (local.get $at) (i32.const 1)))
      (local.set $at (call $stringEnd (local.get $start)))
      (if (i32.lt_s (local.get $at) (i32.const 0)) (then (return (i32.const -1))))
      (br_if $blocks (i32.lt_s (i32.sub (local.get $at) (local.get $start)) (local.get $least))))
    (global.set $foundEnd (local.get $at))
    (local.get $start))

  ;; The offset of the closing quote of the string that nextLongValue found.
  (func (export "foundEnd") (result i32) (global.get $foundEnd))

  ;; The offset of the first byte that base64 never has and that a mask may: up to `*`, `[`, `\`, or not ASCII.
  (func (export "encodedEnd") (param $at i32) (result i32)
    (local $bytes v128) (local $stops i32)
    (loop $blocks
      (local.set $bytes (v128.load (local.get $at)))
      (local.set $stops
        (i8x16.bitmask
          (v128.or
            (i8x16.le_s (local.get $bytes) (i8x16.splat (i32.const 0x2a)))
            (v128.or
              (i8x16.eq (local.get $bytes) (i8x16.splat (i32.const 0x5b)))
              (i8x16.eq (local.get $bytes) (i8x16.splat (i32.const 0x5c)))))))
      (if (local.get $stops) (then (return (i32.add (local.get $at) (i32.ctz (local.get $stops))))))
      (local.set $at (i32.add (local.get $at) (i32.const 16)))
      (br $blocks))
    (unreachable))

  ;; Takes 16 bytes of a string at a time, forwards or backwards by `step`, until they hold `count` characters or
  ;; `room` bytes are used. Gives how many bytes that took. The count errs low: `\\` is taken for two escapes.
  (func (export "bytesHolding") (param $at i32) (param $step i32) (param $count i32) (param $room i32) (result i32)
    (local $bytes v128) (local $backslashes i32) (local $taken i32)
    (loop $blocks
      (local.set $bytes (v128.load (local.get $at)))
      (local.set $backslashes (i8x16.bitmask (i8x16.eq (local.get $bytes) (i8x16.splat (i32.const 0x5c)))))
      ;; Every byte counts but one that continues a UTF-8 character, a backslash, and the four digits of a \u.
      (local.set $count
        (i32.add
          (i32.sub (local.get $count) (i32.popcnt (i8x16.bitmask (i8x16.gt_s (local.get $bytes) (i8x16.splat (i32.const -65))))))
          (i32.add
            (i32.popcnt (local.get $backslashes))
            (i32.mul
              (i32.const 4)
              (i32.popcnt
                (i32.and
                  (local.get $backslashes)
                  (i8x16.bitmask (i8x16.eq (v128.load offset=1 (local.get $at)) (i8x16.splat (i32.const 0x75))))))))))
      (local.set $at (i32.add (local.get $at) (local.get $step)))
      (local.set $taken (i32.add (local.get $taken) (i32.const 16)))
      (br_if $blocks (i32.and (i32.gt_s (local.get $count) (i32.const 0)) (i32.lt_s (local.get $taken) (local.get $room)))))
    (local.get $taken))

  ;; Overwrites the first 32 bytes of a range with letters that are a digest of it, and of up to 15 bytes after it.
  (func (export "writeDigest") (param $from i32) (param $to i32)
    (local $at i32) (local $sum v128)
    (local.set $at (local.get $from))
    (local.set $sum (i32x4.splat (i32.sub (local.get $to) (local.get $from))))
    (loop $blocks
      (local.set $sum (i32x4.mul (v128.xor (local.get $sum) (v128.load (local.get $at))) (i32x4.splat (i32.const 0x9e3779b1))))
      ;; A product mixes upwards only, so the well-mixed top of each lane becomes the bottom of the next.
      (local.set $sum (i8x16.shuffle 2 3 4 5 6 7 8 9 10 11 12 13 14 15 0 1 (local.get $sum) (local.get $sum)))
      (br_if $blocks (i32.lt_s (local.tee $at (i32.add (local.get $at) (i32.const 16))) (local.get $to))))
    (v128.store (local.get $from)
      (i8x16.add (v128.and (local.get $sum) (i8x16.splat (i32.const 15))) (i8x16.splat (i32.const 0x61))))
    (v128.store offset=16 (local.get $from)
      (i8x16.add (i8x16.shr_u (local.get $sum) (i32.const 4)) (i8x16.splat (i32.const 0x61))))))
