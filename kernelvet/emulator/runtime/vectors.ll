; Steps for the host's vector units, which the runtime's own code, being PTX, cannot express.
; vectors.cuh declares them and holds the loops. Like all the runtime's functions they take and
; return 64-bit words. Each is exact or rounds as IEEE 754 says, so every host gives the same bits.

define internal i64 @store_widened(i64 %to, <8 x float> %floats) alwaysinline {
  %doubles = fpext <8 x float> %floats to <8 x double>
  %pointer = inttoptr i64 %to to ptr
  store <8 x double> %doubles, ptr %pointer, align 1
  ret i64 0
}

; LLVM's own `half` needs a run-time routine that not every host has.
define internal <8 x float> @from_halves(<8 x i32> %bits) alwaysinline {
  %magnitude = and <8 x i32> %bits, splat (i32 32767)
  %moved = shl <8 x i32> %magnitude, splat (i32 13)
  %tiny = bitcast <8 x i32> %moved to <8 x float>
  %scaled = fmul <8 x float> %tiny, splat (float 0x46F0000000000000)  ; 2^112
  %finite = bitcast <8 x float> %scaled to <8 x i32>
  %is_special = icmp sge <8 x i32> %magnitude, splat (i32 31744)
  %exponent = select <8 x i1> %is_special, <8 x i32> splat (i32 2139095040), <8 x i32> zeroinitializer
  %unsigned = or <8 x i32> %finite, %exponent
  %low_sign = xor <8 x i32> %bits, %magnitude
  %sign = shl <8 x i32> %low_sign, splat (i32 16)
  %signed = or <8 x i32> %unsigned, %sign
  %floats = bitcast <8 x i32> %signed to <8 x float>
  ret <8 x float> %floats
}

define internal <8 x i32> @load_bytes(i64 %from) alwaysinline {
  %pointer = inttoptr i64 %from to ptr
  %bytes = load <8 x i8>, ptr %pointer, align 1
  %bits = zext <8 x i8> %bytes to <8 x i32>
  ret <8 x i32> %bits
}

define internal <8 x i32> @load_halves(i64 %from) alwaysinline {
  %pointer = inttoptr i64 %from to ptr
  %halves = load <8 x i16>, ptr %pointer, align 1
  %bits = zext <8 x i16> %halves to <8 x i32>
  ret <8 x i32> %bits
}

define linkonce_odr i64 @widen_f16(i64 %to, i64 %from) alwaysinline {
  %bits = call <8 x i32> @load_halves(i64 %from)
  %floats = call <8 x float> @from_halves(<8 x i32> %bits)
  %done = call i64 @store_widened(i64 %to, <8 x float> %floats)
  ret i64 0
}

define linkonce_odr i64 @widen_bf16(i64 %to, i64 %from) alwaysinline {
  %bits = call <8 x i32> @load_halves(i64 %from)
  %moved = shl <8 x i32> %bits, splat (i32 16)
  %floats = bitcast <8 x i32> %moved to <8 x float>
  %done = call i64 @store_widened(i64 %to, <8 x float> %floats)
  ret i64 0
}

; It is the upper byte of a half.
define linkonce_odr i64 @widen_e5m2(i64 %to, i64 %from) alwaysinline {
  %bits = call <8 x i32> @load_bytes(i64 %from)
  %halves = shl <8 x i32> %bits, splat (i32 8)
  %floats = call <8 x float> @from_halves(<8 x i32> %halves)
  %done = call i64 @store_widened(i64 %to, <8 x float> %floats)
  ret i64 0
}

; With a zero before its exponent, it is a half that is 256 times too small. It has no infinity.
define linkonce_odr i64 @widen_e4m3(i64 %to, i64 %from) alwaysinline {
  %bits = call <8 x i32> @load_bytes(i64 %from)
  %sign = and <8 x i32> %bits, splat (i32 128)
  %spread = add <8 x i32> %bits, %sign
  %halves = shl <8 x i32> %spread, splat (i32 7)
  %small = call <8 x float> @from_halves(<8 x i32> %halves)
  %magnitude = xor <8 x i32> %bits, %sign
  %is_nan = icmp eq <8 x i32> %magnitude, splat (i32 127)
  %scale = select <8 x i1> %is_nan, <8 x float> splat (float 0x7FF8000000000000), <8 x float> splat (float 256.0)
  %floats = fmul <8 x float> %small, %scale
  %done = call i64 @store_widened(i64 %to, <8 x float> %floats)
  ret i64 0
}

; `kept` is a mask of the bits that count.
define linkonce_odr i64 @widen_f32(i64 %to, i64 %from, i64 %kept) alwaysinline {
  %pointer = inttoptr i64 %from to ptr
  %bits = load <8 x i32>, ptr %pointer, align 1
  %word = trunc i64 %kept to i32
  %first = insertelement <8 x i32> poison, i32 %word, i64 0
  %mask = shufflevector <8 x i32> %first, <8 x i32> poison, <8 x i32> zeroinitializer
  %masked = and <8 x i32> %bits, %mask
  %floats = bitcast <8 x i32> %masked to <8 x float>
  %done = call i64 @store_widened(i64 %to, <8 x float> %floats)
  ret i64 0
}

define linkonce_odr i64 @widen_u8(i64 %to, i64 %from) alwaysinline {
  %bits = call <8 x i32> @load_bytes(i64 %from)
  %floats = sitofp <8 x i32> %bits to <8 x float>
  %done = call i64 @store_widened(i64 %to, <8 x float> %floats)
  ret i64 0
}

define linkonce_odr i64 @widen_s8(i64 %to, i64 %from) alwaysinline {
  %pointer = inttoptr i64 %from to ptr
  %bytes = load <8 x i8>, ptr %pointer, align 1
  %floats = sitofp <8 x i8> %bytes to <8 x float>
  %done = call i64 @store_widened(i64 %to, <8 x float> %floats)
  ret i64 0
}

; Any NaN becomes the one that a GPU makes.
define linkonce_odr i64 @narrow_f32(i64 %to, i64 %from) alwaysinline {
  %source = inttoptr i64 %from to ptr
  %doubles = load <8 x double>, ptr %source, align 1
  %floats = fptrunc <8 x double> %doubles to <8 x float>
  %is_nan = fcmp uno <8 x float> %floats, %floats
  %bits = bitcast <8 x float> %floats to <8 x i32>
  %results = select <8 x i1> %is_nan, <8 x i32> splat (i32 2147483647), <8 x i32> %bits
  %target = inttoptr i64 %to to ptr
  store <8 x i32> %results, ptr %target, align 1
  ret i64 0
}

; A pitch is the number of elements from one row to the next.
define linkonce_odr i64 @transpose_4x4_doubles(i64 %to, i64 %to_pitch, i64 %from, i64 %from_pitch) alwaysinline {
  %in0 = inttoptr i64 %from to ptr
  %in1 = getelementptr double, ptr %in0, i64 %from_pitch
  %in2 = getelementptr double, ptr %in1, i64 %from_pitch
  %in3 = getelementptr double, ptr %in2, i64 %from_pitch
  %row0 = load <4 x double>, ptr %in0, align 1
  %row1 = load <4 x double>, ptr %in1, align 1
  %row2 = load <4 x double>, ptr %in2, align 1
  %row3 = load <4 x double>, ptr %in3, align 1
  %upper_even = shufflevector <4 x double> %row0, <4 x double> %row1, <4 x i32> <i32 0, i32 4, i32 2, i32 6>
  %upper_odd = shufflevector <4 x double> %row0, <4 x double> %row1, <4 x i32> <i32 1, i32 5, i32 3, i32 7>
  %lower_even = shufflevector <4 x double> %row2, <4 x double> %row3, <4 x i32> <i32 0, i32 4, i32 2, i32 6>
  %lower_odd = shufflevector <4 x double> %row2, <4 x double> %row3, <4 x i32> <i32 1, i32 5, i32 3, i32 7>
  %column0 = shufflevector <4 x double> %upper_even, <4 x double> %lower_even, <4 x i32> <i32 0, i32 1, i32 4, i32 5>
  %column1 = shufflevector <4 x double> %upper_odd, <4 x double> %lower_odd, <4 x i32> <i32 0, i32 1, i32 4, i32 5>
  %column2 = shufflevector <4 x double> %upper_even, <4 x double> %lower_even, <4 x i32> <i32 2, i32 3, i32 6, i32 7>
  %column3 = shufflevector <4 x double> %upper_odd, <4 x double> %lower_odd, <4 x i32> <i32 2, i32 3, i32 6, i32 7>
  %out0 = inttoptr i64 %to to ptr
  %out1 = getelementptr double, ptr %out0, i64 %to_pitch
  %out2 = getelementptr double, ptr %out1, i64 %to_pitch
  %out3 = getelementptr double, ptr %out2, i64 %to_pitch
  store <4 x double> %column0, ptr %out0, align 1
  store <4 x double> %column1, ptr %out1, align 1
  store <4 x double> %column2, ptr %out2, align 1
  store <4 x double> %column3, ptr %out3, align 1
  ret i64 0
}

; Interleaves the first half of the elements with the second.
define internal <64 x i16> @interleave(<64 x i16> %all) alwaysinline {
  %first = call <32 x i16> @llvm.vector.extract.v32i16.v64i16(<64 x i16> %all, i64 0)
  %second = call <32 x i16> @llvm.vector.extract.v32i16.v64i16(<64 x i16> %all, i64 32)
  %mixed = call <64 x i16> @llvm.vector.interleave2.v64i16(<32 x i16> %first, <32 x i16> %second)
  ret <64 x i16> %mixed
}

; Each interleaving rotates the six bits of an element's index by one.
define linkonce_odr i64 @transpose_8x8_halves(i64 %to, i64 %from) alwaysinline {
  %source = inttoptr i64 %from to ptr
  %rows = load <64 x i16>, ptr %source, align 1
  %once = call <64 x i16> @interleave(<64 x i16> %rows)
  %twice = call <64 x i16> @interleave(<64 x i16> %once)
  %columns = call <64 x i16> @interleave(<64 x i16> %twice)
  %target = inttoptr i64 %to to ptr
  store <64 x i16> %columns, ptr %target, align 1
  ret i64 0
}

define linkonce_odr i64 @copy_16_bytes(i64 %to, i64 %from) alwaysinline {
  %source = inttoptr i64 %from to ptr
  %bytes = load <16 x i8>, ptr %source, align 1
  %target = inttoptr i64 %to to ptr
  store <16 x i8> %bytes, ptr %target, align 1
  ret i64 0
}

define internal <8 x double> @add_product(<8 x double> %sums, ptr %row, i64 %k, <8 x double> %b) alwaysinline {
  %pointer = getelementptr double, ptr %row, i64 %k
  %a = load double, ptr %pointer, align 1
  %first = insertelement <8 x double> poison, double %a, i64 0
  %each = shufflevector <8 x double> %first, <8 x double> poison, <8 x i32> zeroinitializer
  %added = call <8 x double> @llvm.fma.v8f64(<8 x double> %each, <8 x double> %b, <8 x double> %sums)
  ret <8 x double> %added
}

; D += A B, for 4 rows and 8 columns of D, which fill the registers of most hosts.
define linkonce_odr i64 @multiply_4x8(i64 %d, i64 %a, i64 %b, i64 %columns, i64 %depth) alwaysinline {
start:
  %a0 = inttoptr i64 %a to ptr
  %a1 = getelementptr double, ptr %a0, i64 %depth
  %a2 = getelementptr double, ptr %a1, i64 %depth
  %a3 = getelementptr double, ptr %a2, i64 %depth
  %b0 = inttoptr i64 %b to ptr
  %d0 = inttoptr i64 %d to ptr
  %d1 = getelementptr double, ptr %d0, i64 %columns
  %d2 = getelementptr double, ptr %d1, i64 %columns
  %d3 = getelementptr double, ptr %d2, i64 %columns
  %c0 = load <8 x double>, ptr %d0, align 1
  %c1 = load <8 x double>, ptr %d1, align 1
  %c2 = load <8 x double>, ptr %d2, align 1
  %c3 = load <8 x double>, ptr %d3, align 1
  br label %step
step:
  %k = phi i64 [0, %start], [%next_k, %step]
  %bk = phi ptr [%b0, %start], [%next_bk, %step]
  %old0 = phi <8 x double> [%c0, %start], [%new0, %step]
  %old1 = phi <8 x double> [%c1, %start], [%new1, %step]
  %old2 = phi <8 x double> [%c2, %start], [%new2, %step]
  %old3 = phi <8 x double> [%c3, %start], [%new3, %step]
  %row = load <8 x double>, ptr %bk, align 1
  %new0 = call <8 x double> @add_product(<8 x double> %old0, ptr %a0, i64 %k, <8 x double> %row)
  %new1 = call <8 x double> @add_product(<8 x double> %old1, ptr %a1, i64 %k, <8 x double> %row)
  %new2 = call <8 x double> @add_product(<8 x double> %old2, ptr %a2, i64 %k, <8 x double> %row)
  %new3 = call <8 x double> @add_product(<8 x double> %old3, ptr %a3, i64 %k, <8 x double> %row)
  %next_k = add i64 %k, 1
  %next_bk = getelementptr double, ptr %bk, i64 %columns
  %more = icmp ult i64 %next_k, %depth
  br i1 %more, label %step, label %end
end:
  store <8 x double> %new0, ptr %d0, align 1
  store <8 x double> %new1, ptr %d1, align 1
  store <8 x double> %new2, ptr %d2, align 1
  store <8 x double> %new3, ptr %d3, align 1
  ret i64 0
}
