"""Prediction through small trees, by putting every test to every row.

That is many times the comparisons of a walk. But a *mask* has a bit for each of 512 rows, so that one vector
instruction takes hundreds of rows through a split, and a test that many trees share is made only once.

1. `masks` makes the mask of each distinct test: the rows that it sends right.
2. `leaves` numbers a tree's leaves from the left, and works out `from[k]`, the rows that end in leaf k or a later
   one. A split that parts the leaves `first` to `end` at `middle` gives

       from[middle] = from[end] | (from[first] & test)

   For four rows, and a tree of three leaves:

              a              a = 0110   from[0] = 1111, from[3] = 0000
            /   \\            b = 1010   from[1] = from[3] | (from[0] & a) = 0110
       leaf 0    b                      from[2] = from[3] | (from[1] & b) = 0010
               /   \\
          leaf 1   leaf 2               The rows end in the leaves 0, 1, 2 and 0.

   From one leaf to the next, a Gray code changes in just one bit. So each bit of the rows' codes is the exclusive
   or of some of these masks, and a code gives the leaf by a table.
3. Of a large tree only the top is swept, where the rows are many. They walk on from there.
"""
