# The exported C is compiled by gcc, and called from C++.
command -v g++ > /dev/null || apt-get install --yes --no-install-recommends g++
