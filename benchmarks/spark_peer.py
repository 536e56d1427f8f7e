"""Spark's ALS on two cores, from a file to every user's top 10. It runs in an environment of its own.

Arguments: the training file, the test file, and the folder for the lists. It prints JSON.
"""

import json
import sys
import time

started = time.perf_counter()

from pyspark.ml.recommendation import ALS  # noqa: E402
from pyspark.sql import SparkSession, functions  # noqa: E402

train_file, test_file, out = sys.argv[1:]
builder = SparkSession.builder.master("local[2]").config("spark.driver.memory", "12g")
builder = builder.config("spark.ui.enabled", "false").config("spark.ui.showConsoleProgress", "false")
builder = builder.config("spark.sql.shuffle.partitions", "8")
spark = builder.config("spark.driver.host", "127.0.0.1").config("spark.driver.bindAddress", "127.0.0.1").getOrCreate()


def ratings(file):
    """The generated IDs hold their numbers, which spares Spark from indexing them."""
    user = functions.regexp_extract("review_profilename", r"\d+", 0).cast("int").alias("user")
    item, rating = (
        functions.col("beer_beerid").cast("int").alias("item"),
        functions.col("review_overall").alias("rating"),
    )
    return spark.read.parquet(file).select(user, item, rating)


model = ALS(rank=15, regParam=0.1, seed=0, coldStartStrategy="drop").fit(ratings(train_file))
model.recommendForAllUsers(10).write.parquet(out)
seconds = time.perf_counter() - started
error = functions.least(functions.greatest("prediction", functions.lit(1)), functions.lit(5)) - functions.col("rating")
[[squared]] = model.transform(ratings(test_file)).select(functions.avg(error**2)).collect()
print(json.dumps({"seconds": seconds, "rmse": squared**0.5}))
