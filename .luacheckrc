std = "luajit"
max_line_length = 130
self = false
files["tests"] = { std = "+busted" }
files["bindings/annotations"] = { unused = false }
