# Compiles new methods, through /proc/self/mem, while most of the heap is far.
blocks = [fill(Float64(i), 1 << 17) .+ (1:1<<17) for i in 1:400]
total = 0.0
for power in 1:40
    f = @eval x -> sum(v -> mod(v * $power, 1000.0), x)
    global total += sum(Base.invokelatest(f, blocks[i]) for i in power:40:400)
end
println(total)
